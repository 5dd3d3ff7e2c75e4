// spvtools::Optimizer. It only records what it is told, so making one is cheap and running one changes nothing in it.
#include "run.hpp"

#include <mutex>
#include <set>
#include <sstream>

using kernmill::Failure;
using kernmill::Session;
using kernmill::Step;

namespace spvtools {

struct Optimizer::Impl : kernmill::Plan {
    // What GetPassNames has lent.
    std::set<std::string> names;
    std::mutex names_lock;
};

// Does work that may throw, and tells the consumer why it failed.
template <typename Work> static bool attempt(const kernmill::Plan &plan, Work work) {
    try {
        work();
        return true;
    } catch (const Failure &failure) {
        plan.tell(failure.level, failure.message, failure.position);
    } catch (const std::exception &error) {
        if (plan.consumer) plan.consumer(SPV_MSG_FATAL, nullptr, {}, error.what());
    }
    return false;
}

static Step flag_step(const std::string &flag, bool preserve_interface) {
    Step step = kernmill::flags_step(flag, {flag});
    if (preserve_interface) step.flags.push_back("--preserve-interface");
    return step;
}

Optimizer::PassToken::PassToken(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}

Optimizer::PassToken::PassToken(std::unique_ptr<opt::Pass> &&)
    : impl_(new Impl{kernmill::impossible_step("spvtools::opt::Pass", "a pass on SPIRV-Tools' IR cannot run")}) {}

Optimizer::PassToken::PassToken(PassToken &&) = default;
Optimizer::PassToken &Optimizer::PassToken::operator=(PassToken &&) = default;
Optimizer::PassToken::~PassToken() = default;

Optimizer::Optimizer(spv_target_env env) : impl_(new Impl) { impl_->env = env; }
Optimizer::~Optimizer() = default;

void Optimizer::SetTargetEnv(spv_target_env env) { impl_->env = env; }
void Optimizer::SetMessageConsumer(MessageConsumer consumer) { impl_->consumer = std::move(consumer); }
const MessageConsumer &Optimizer::consumer() const { return impl_->consumer; }

Optimizer &Optimizer::SetPrintAll(std::ostream *out) {
    impl_->print_all = out;
    return *this;
}

Optimizer &Optimizer::SetTimeReport(std::ostream *out) {
    impl_->time_report = out;
    return *this;
}

Optimizer &Optimizer::SetValidateAfterAll(bool validates) {
    impl_->validates_after_all = validates;
    return *this;
}

Optimizer &Optimizer::RegisterPerformancePasses() { return RegisterPerformancePasses(false); }
Optimizer &Optimizer::RegisterSizePasses() { return RegisterSizePasses(false); }
Optimizer &Optimizer::RegisterLegalizationPasses() { return RegisterLegalizationPasses(false); }

Optimizer &Optimizer::RegisterPerformancePasses(bool preserve_interface) {
    impl_->steps.push_back(flag_step("-O", preserve_interface));
    return *this;
}

Optimizer &Optimizer::RegisterSizePasses(bool preserve_interface) {
    impl_->steps.push_back(flag_step("-Os", preserve_interface));
    return *this;
}

Optimizer &Optimizer::RegisterLegalizationPasses(bool preserve_interface) {
    impl_->steps.push_back(flag_step("--legalize-hlsl", preserve_interface));
    return *this;
}

Optimizer &Optimizer::RegisterPass(PassToken &&pass) {
    auto token = std::move(pass.impl_);
    impl_->steps.push_back(token ? std::move(token->step) : kernmill::impossible_step("a token", "it was used before"));
    return *this;
}

bool Optimizer::FlagHasValidForm(const std::string &flag) const {
    if (flag == "-O" || flag == "-Os" || (flag.size() > 2 && flag.rfind("--", 0) == 0)) return true;
    impl_->tell(SPV_MSG_ERROR, "kernmill: `" + flag + "` is not -O, -Os or of the form --NAME[=VALUE]");
    return false;
}

bool Optimizer::RegisterPassFromFlag(const std::string &flag) { return RegisterPassFromFlag(flag, false); }

bool Optimizer::RegisterPassFromFlag(const std::string &flag, bool preserve_interface) {
    return FlagHasValidForm(flag) && attempt(*impl_, [&] {
        Session().add(kernmill::flags_step("", {flag}));
        impl_->steps.push_back(flag_step(flag, preserve_interface));
    });
}

bool Optimizer::RegisterPassesFromFlags(const std::vector<std::string> &flags) {
    return RegisterPassesFromFlags(flags, false);
}

bool Optimizer::RegisterPassesFromFlags(const std::vector<std::string> &flags, bool preserve_interface) {
    for (const std::string &flag : flags) {
        if (!RegisterPassFromFlag(flag, preserve_interface)) return false;
    }
    return true;
}

// A step that is no pass of kernmill's goes by the name of its factory.
static std::string pipeline_of(const Step &step) try {
    Session session;
    session.add(step);
    return step.kind == Step::Kind::Flags ? session.pipeline() : step.name;
} catch (const Failure &) {
    return step.name;
}

std::vector<const char *> Optimizer::GetPassNames() const {
    std::lock_guard<std::mutex> lock(impl_->names_lock);
    std::vector<const char *> names;
    for (const Step &step : impl_->steps) {
        std::istringstream passes(pipeline_of(step));
        for (std::string pass; std::getline(passes, pass, ',');) {
            names.push_back(impl_->names.insert(pass.substr(0, pass.find('<'))).first->c_str());
        }
    }
    return names;
}

bool Optimizer::Run(const uint32_t *words, size_t count, std::vector<uint32_t> *output) const {
    return Run(words, count, output, nullptr);
}

bool Optimizer::Run(const uint32_t *words, size_t count, std::vector<uint32_t> *output,
                    const ValidatorOptions &validator_options, bool skip_validation) const {
    spv_optimizer_options_t options;
    options.runs_validator = !skip_validation;
    return attempt(*impl_, [&] { options.validator_settings = kernmill::host::copy_settings(validator_options); }) &&
           Run(words, count, output, &options);
}

bool Optimizer::Run(const uint32_t *words, size_t count, std::vector<uint32_t> *output,
                    spv_optimizer_options options) const {
    return attempt(*impl_, [&] {
        if (!output || (!words && count > 0)) throw Failure{"kernmill: the input or the output is null"};
        if (options && options->maker != spv_optimizer_options_t::OURS) {
            throw Failure{"kernmill: SPIRV-Tools made these options; link libkernmill_spvtools before libSPIRV-Tools"};
        }
        kernmill::Words module(words, count);
        kernmill::run(*impl_, options ? *options : spv_optimizer_options_t(), module);
        // The input may lie in the output, so nothing is written before the result is complete.
        *output = std::vector<uint32_t>(module.begin(), module.end());
    });
}

} // namespace spvtools
