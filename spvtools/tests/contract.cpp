// Holds libkernmill_spvtools to its header. It runs in the folder where `run` has compiled the shaders.
#include <spirv-tools/optimizer.hpp>

#include <algorithm>
#include <cassert>
#include <cfenv>
#include <csignal>
#include <fstream>
#include <pthread.h>
#include <sstream>
#include <sys/wait.h>
#include <unistd.h>
#ifdef __SSE__
#include <xmmintrin.h>
#endif

using namespace spvtools;
using Words = std::vector<uint32_t>;

static Words load(const char *path) {
    std::ifstream file(path, std::ios::binary | std::ios::ate);
    assert(file);
    Words words(file.tellg() / 4);
    file.seekg(0).read(reinterpret_cast<char *>(words.data()), words.size() * 4);
    return words;
}

// Whether an instruction with that opcode ends with these words.
static bool has(const Words &module, uint32_t opcode, const Words &tail) {
    for (size_t at = 5; at < module.size(); at += module[at] >> 16) {
        auto end = module.begin() + at + (module[at] >> 16);
        if ((module[at] & 0xffff) == opcode && std::equal(tail.begin(), tail.end(), end - tail.size())) return true;
    }
    return false;
}

constexpr uint32_t CONSTANT = 43, SPEC_CONSTANT = 50, DECORATE = 71, BINDING = 33, SPEC_ID = 1;

// An optimizer that collects its messages, with options that ask for no validation.
struct Host {
    Optimizer optimizer{SPV_ENV_VULKAN_1_1};
    OptimizerOptions options;
    std::string messages;

    Host() {
        options.set_run_validator(false);
        optimizer.SetMessageConsumer(
            [this](spv_message_level_t, const char *, const spv_position_t &, const char *text) { messages += text; });
    }

    // In place, as glslang does.
    Words run(Words words) {
        bool succeeded = optimizer.Run(words.data(), words.size(), &words, options);
        if (!succeeded) std::fprintf(stderr, "%s\n", messages.c_str());
        assert(succeeded);
        return words;
    }

    bool said(const char *text) { return std::exchange(messages, "").find(text) != std::string::npos; }

    bool fails(const Words &input, const char *reason) {
        Words words = input;
        return !optimizer.Run(words.data(), words.size(), &words, options) && words == input && said(reason);
    }
};

static Words optimized(const Words &input) {
    Host host;
    host.optimizer.RegisterPerformancePasses();
    return host.run(input);
}

static Words after(Optimizer::PassToken pass, const Words &input) {
    Host host;
    host.optimizer.RegisterPass(std::move(pass));
    return host.run(input);
}

static void options_are_honoured() {
    Words input = load("unused.spv"), plain = optimized(input);
    assert(plain.size() < input.size() && !has(plain, DECORATE, {BINDING, 1}) && !has(plain, DECORATE, {SPEC_ID, 4}));

    Host host;
    host.optimizer.RegisterSizePasses();
    host.options.set_preserve_bindings(true);
    assert(has(host.run(input), DECORATE, {BINDING, 1}) && !has(host.run(input), DECORATE, {SPEC_ID, 4}));
    host.options.set_preserve_bindings(false);
    host.options.set_preserve_spec_constants(true);
    assert(!has(host.run(input), DECORATE, {BINDING, 1}) && has(host.run(input), DECORATE, {SPEC_ID, 4}));

    uint32_t bound = host.run(input)[3];
    host.options.set_max_id_bound(bound);
    host.run(input);
    host.options.set_max_id_bound(bound - 1);
    assert(host.fails(input, "id bound"));
}

static void flags_are_passes() {
    Host host;
    assert(!host.optimizer.RegisterPassFromFlag("--loop-fission=8") && host.said("--loop-fission"));
    assert(!host.optimizer.RegisterPassFromFlag("ccp") && host.said("ccp"));
    assert(host.optimizer.RegisterPassesFromFlags({"--ssa-rewrite", "--ccp"}));
    auto names = host.optimizer.GetPassNames();
    assert(names.size() == 2 && names[0] == std::string("mem2reg") && names[1] == std::string("newgvn"));

    std::ostringstream times, listing;
    host.optimizer.SetTimeReport(&times).SetPrintAll(&listing);
    host.run(load("unused.spv"));
    assert(times.str().find("newgvn") != std::string::npos);
    assert(listing.str().find("before pass --ccp") != std::string::npos);
}

static void each_factory_works_or_is_named() {
    Words input = optimized(load("first.spv"));
#define WORKS(factory) assert(after(factory(), input).size() > 5);
#define LACKS(factory)                                                                                                 \
    {                                                                                                                  \
        Host host;                                                                                                     \
        host.optimizer.RegisterPerformancePasses().RegisterPass(factory());                                            \
        assert(host.fails(input, #factory));                                                                           \
    }
// `run` makes this list from the header.
#include "factories.inc"

    input = optimized(load("unused.spv"));
    assert(has(after(CreateSwitchDescriptorSetPass(0, 3), input), DECORATE, {BINDING + 1, 3}));
    assert(after(CreateConvertToSampledImagePass({{5, 0}, {5, 1}}), input).size() == input.size());
    assert(has(after(CreateKernmillPasses("freeze-spec-const,globaldce"), input), CONSTANT, {0x40000000}));
    std::unordered_map<uint32_t, std::string> as_text = {{3, "1.5"}};
    std::unordered_map<uint32_t, Words> as_bits = {{3, {0x3fc00000}}};
    assert(has(after(CreateSetSpecConstantDefaultValuePass(as_text), input), SPEC_CONSTANT, {0x3fc00000}));
    assert(has(after(CreateSetSpecConstantDefaultValuePass(as_bits), input), SPEC_CONSTANT, {0x3fc00000}));
}

static void invalid_opcodes_go_with_a_warning() {
    constexpr uint32_t CONTROL_BARRIER = 224;
    Host host;
    host.optimizer.RegisterPass(CreateReplaceInvalidOpcodePass());
    Words input = load("barrier.spv");
    assert(has(host.run(input), CONTROL_BARRIER, {}) && host.messages.empty());
    // Make it a vertex shader of SPIR-V 1.0.
    input[1] = 0x10000;
    *std::find(input.begin(), input.end(), 5u /* GLCompute */) = 0;
    assert(!has(host.run(input), CONTROL_BARRIER, {}) && host.said("removed 1 "));
}

static void stages_are_linked() {
    std::unordered_set<uint32_t> locations, built_ins;
    after(CreateAnalyzeLiveInputPass(&locations, &built_ins), load("second.spv"));
    assert(locations == std::unordered_set<uint32_t>{0});

    Host host;
    host.optimizer.RegisterPass(CreateEliminateDeadOutputStoresPass(&locations, &built_ins));
    host.optimizer.RegisterPass(CreateAggressiveDCEPass(false, true));
    Words linked = host.run(load("first.spv"));
    constexpr uint32_t THREE = 0x40400000, FIVE = 0x40a00000;
    assert(has(linked, CONSTANT, {THREE}) && !has(linked, CONSTANT, {FIVE}));
}

static void bad_input_is_kept() {
    Host host;
    host.optimizer.RegisterPerformancePasses();
    Words cut = load("unused.spv");
    cut.resize(cut.size() - 1);
    assert(host.fails(cut, "kernmill") && host.fails({}, "header") && host.fails(Words(8, 0x20202020), "header"));
}

static void the_hosts_float_mode_changes_nothing() {
    Words input = load("unused.spv"), expected = optimized(input);
    std::fesetround(FE_UPWARD);
#ifdef __SSE__
    _MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_ON);
#endif
    assert(optimized(input) == expected && std::fegetround() == FE_UPWARD);
    std::fesetenv(FE_DFL_ENV);
}

static void the_c_functions_do_the_same() {
    static std::string message;
    Words input = load("unused.spv");
    spv_optimizer_t *optimizer = spvOptimizerCreate(SPV_ENV_VULKAN_1_1);
    spvOptimizerSetMessageConsumer(
        optimizer, [](spv_message_level_t, const char *, const spv_position_t *, const char *text) { message = text; });
    const char *flags[] = {"-O", "--nonsense"};
    assert(!spvOptimizerRegisterPassesFromFlags(optimizer, flags, 2) && message.find("--nonsense") != message.npos);

    OptimizerOptions options;
    spv_binary output;
    assert(spvOptimizerRun(optimizer, input.data(), input.size(), &output, options) == SPV_SUCCESS);
    assert(Words(output->code, output->code + output->wordCount) == optimized(input));
    spvBinaryDestroy(output);
    assert(spvOptimizerRun(optimizer, input.data(), 3, &output, options) != SPV_SUCCESS && !output);
    spvOptimizerDestroy(optimizer);
}

static void validation_is_the_hosts() {
    Words input = load("packed.spv");
    Host host;
    host.optimizer.RegisterPerformancePasses();
    host.options.set_run_validator(true);
#ifdef KERNMILL_SPVTOOLS_ALONE
    host.run(input);
    assert(host.said("no SPIR-V validator"));
#else
    assert(host.fails(input, "stride"));
    {
        ValidatorOptions allowing;
        allowing.SetScalarBlockLayout(true);
        host.options.set_validator_options(allowing);
        Words output;
        assert(host.optimizer.Run(input.data(), input.size(), &output, allowing, false));
        // What was passed is a copy.
        allowing.SetScalarBlockLayout(false);
    }
    host.run(input);
    assert(host.messages.empty());

    ValidatorOptions limited;
    limited.SetUniversalLimit(spv_validator_limit_max_struct_members, 1);
    host.options.set_validator_options(limited);
    assert(host.fails(load("unused.spv"), "limit"));
#endif
}

template <typename Work> static void on_four_small_stacks(Work work) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 128 << 10);
    auto start = [](void *work) -> void * { return (*static_cast<Work *>(work))(), nullptr; };
    pthread_t threads[4];
    for (pthread_t &thread : threads) assert(pthread_create(&thread, &attributes, start, &work) == 0);
    for (pthread_t thread : threads) pthread_join(thread, nullptr);
    pthread_attr_destroy(&attributes);
}

static void threads_share_an_optimizer() {
    Optimizer shared(SPV_ENV_VULKAN_1_1);
    shared.RegisterPerformancePasses();
    OptimizerOptions options;
    options.set_run_validator(false);
    // The last is large enough to start threads of its own.
    for (auto &trial : {std::pair("unused.spv", 100), std::pair("medium.spv", 2), std::pair("large.spv", 1)}) {
        Words input = load(trial.first), expected = optimized(input);
        on_four_small_stacks([&] {
            for (int run = 0; run < trial.second; run++) {
                Words output;
                assert(shared.Run(input.data(), input.size(), &output, options) && output == expected);
            }
        });
    }
}

// The child has none of the threads that earlier runs started, and would wait for them forever.
static void a_forked_child_can_optimize() {
    pid_t child = fork();
    if (child == 0) {
        alarm(120);
        _exit(optimized(load("large.spv")).empty());
    }
    int status;
    assert(waitpid(child, &status, 0) == child && status == 0);
}

static std::vector<void (*)(int)> signal_handlers() {
    std::vector<void (*)(int)> handlers;
    for (int signal = 1; signal < 32; signal++) {
        struct sigaction action = {};
        sigaction(signal, nullptr, &action);
        handlers.push_back(action.sa_handler);
    }
    return handlers;
}

#ifdef COUNTS_LEAKS
extern "C" size_t __sanitizer_get_current_allocated_bytes();

// The sanitizer finds what is lost when the program ends. This also finds what piles up and is still reachable.
static void ten_thousand_runs_leak_nothing() {
    Words input = load("empty.spv"), expected = optimized(input), cut(input.begin(), input.end() - 1);
    size_t warm = 0;
    for (int run = 0; run < 10000; run++) {
        if (run == 100) warm = __sanitizer_get_current_allocated_bytes();
        Host host;
        host.optimizer.RegisterPass(CreateCompactIdsPass()).RegisterPerformancePasses();
        assert(host.run(input) == expected);
        // A failure frees the schedule, so the next run makes a new one.
        if (run % 10 == 9) assert(host.fails(cut, "kernmill"));
    }
    assert(__sanitizer_get_current_allocated_bytes() < warm + 4096);
}
#endif

int main() {
    auto handlers = signal_handlers();
    options_are_honoured();
    flags_are_passes();
    bad_input_is_kept();
    the_hosts_float_mode_changes_nothing();
    the_c_functions_do_the_same();
    validation_is_the_hosts();
    threads_share_an_optimizer();
    a_forked_child_can_optimize();
#ifdef COUNTS_LEAKS
    ten_thousand_runs_leak_nothing();
#endif
    invalid_opcodes_go_with_a_warning();
    each_factory_works_or_is_named();
    stages_are_linked();
    assert(signal_handlers() == handlers);
}
