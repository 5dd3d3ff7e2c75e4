#include "run.hpp"

#include "idle.hpp"

#include <cfenv>
#include <cstdio>

namespace kernmill {
namespace {

constexpr uint32_t MAGIC_NUMBER = 0x07230203;
constexpr size_t HEADER_WORDS = 5, BOUND_WORD = 3;
// A session that has seen a larger module may hold much memory, and keeping it would save little.
constexpr size_t SMALL_MODULE_WORDS = 32 << 10;

// Games often flush denormals to zero, and some hosts trap on overflow. Folding constants must do neither.
class DefaultFloatEnvironment {
  public:
    DefaultFloatEnvironment() {
        std::fegetenv(&hosts_);
        std::fesetenv(FE_DFL_ENV);
    }
    ~DefaultFloatEnvironment() { std::fesetenv(&hosts_); }

  private:
    std::fenv_t hosts_;
};

// Steps share a session, so that the module is read and written once, unless one of them needs to see it in between.
class Run {
  public:
    Run(const Plan &plan, const spv_optimizer_options_t &options, Words &words)
        : plan_(plan), options_(options), words_(words) {}

    void run() {
        if (options_.runs_validator) validate();
        check_header();
        collect_settings();
        for (const Step &step : plan_.steps) take(step);
        // An optimizer without steps still checks and rewrites the module.
        if (plan_.steps.empty()) optimize();
        flush();
        print("after last pass");
        check_bound();
        if (plan_.validates_after_all) validate();
    }

  private:
    void validate() {
        if (!host::has_validator()) {
            plan_.tell(SPV_MSG_WARNING, "kernmill: the host has no SPIR-V validator, so only kernmill's checks run");
            return;
        }
        if (auto fault = host::validate(plan_.env, options_.validator_settings, words_.begin(), words_.size())) {
            throw Failure{fault->message, SPV_MSG_ERROR, fault->position};
        }
    }

    // Without the magic number, kernmill would take the bytes for LLVM IR.
    void check_header() {
        bool is_whole = words_.size() >= HEADER_WORDS;
        if (!is_whole || (*words_.begin() != MAGIC_NUMBER && *words_.begin() != __builtin_bswap32(MAGIC_NUMBER))) {
            throw Failure{"kernmill: the words do not start with a SPIR-V header"};
        }
    }

    void check_bound() {
        uint32_t bound = words_.begin()[BOUND_WORD];
        if (*words_.begin() != MAGIC_NUMBER) bound = __builtin_bswap32(bound);
        if (bound > options_.max_id_bound) {
            throw Failure{"kernmill: the result needs an id bound of " + std::to_string(bound) + ", past the limit of " +
                          std::to_string(options_.max_id_bound)};
        }
    }

    void collect_settings() {
        std::vector<std::string> &flags = settings_.flags;
        if (options_.preserves_bindings) flags.push_back("--preserve-bindings");
        if (options_.preserves_spec_constants) flags.push_back("--preserve-spec-constants");
        if (plan_.validates_after_all) flags.push_back("--verify-each");
        for (const Step &step : plan_.steps) {
            for (const std::string &flag : step.flags) {
                if (flag.rfind("--preserve-", 0) == 0 || flag == "--threads=1") flags.push_back(flag);
            }
        }
    }

    void take(const Step &step) {
        if (plan_.print_all) {
            flush();
            print("before pass " + step.name);
        }
        switch (step.kind) {
        case Step::Kind::Flags:
            pending_.push_back(&step);
            break;
        case Step::Kind::FindLiveInputs:
            flush();
            Session().find_live_inputs(words_, step);
            break;
        case Step::Kind::RemoveDeadOutputStores:
            flush();
            Session().remove_dead_output_stores(words_, step);
            break;
        case Step::Kind::Impossible:
            throw Failure{"kernmill: " + step.name + ": " + step.reason};
        }
    }

    void flush() {
        if (!pending_.empty()) optimize();
    }

    void optimize() {
        bool is_small = words_.size() < SMALL_MODULE_WORDS;
        bool may_replace = false;
        for (const Step *step : pending_) may_replace |= step->name == "CreateReplaceInvalidOpcodePass";
        pending_.push_back(&settings_);
        std::unique_ptr<Session> session = take_session(pending_);
        pending_.clear();
        {
            DefaultFloatEnvironment environment;
            session->optimize(words_);
        }
        if (may_replace) warn_of_invalid_opcodes(session->reports());
        if (plan_.time_report) report_times(session->reports());
        if (is_small) keep_session(std::move(session));
    }

    // The shader no longer does what its source says, so its author should know.
    void warn_of_invalid_opcodes(KernmillPassReports reports) {
        for (size_t i = 0; i < reports.count; i++) {
            const KernmillPassReport &pass = reports.passes[i];
            if (pass.name != std::string("replace-invalid-opcode")) continue;
            for (size_t j = 0; j < pass.counter_count; j++) {
                if (pass.counters[j].name != std::string("replaced")) continue;
                plan_.tell(SPV_MSG_WARNING, "kernmill: removed " + std::to_string(pass.counters[j].value) +
                                                " derivatives, samples or barriers that this stage may not have");
            }
        }
    }

    void report_times(KernmillPassReports reports) {
        for (size_t i = 0; i < reports.count; i++) {
            const KernmillPassReport &pass = reports.passes[i];
            char line[128];
            std::snprintf(line, sizeof line, "%-32s %10llu us %10zu instructions\n", pass.name,
                          static_cast<unsigned long long>(pass.nanoseconds / 1000), pass.instructions);
            *plan_.time_report << line;
        }
    }

    void print(const std::string &when) {
        if (!plan_.print_all) return;
        *plan_.print_all << "; IR " << when << "\n" << host::disassemble(plan_.env, words_.begin(), words_.size());
    }

    const Plan &plan_;
    const spv_optimizer_options_t &options_;
    Words &words_;
    // The flags that hold for the whole run, which every session gets.
    Step settings_;
    std::vector<const Step *> pending_;
};

} // namespace

void run(const Plan &plan, const spv_optimizer_options_t &options, Words &words) { Run(plan, options, words).run(); }

} // namespace kernmill
