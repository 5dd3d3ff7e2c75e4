// The spvOptimizer* functions.
#include "options.hpp"

#include <algorithm>

struct spv_optimizer_t {
    spvtools::Optimizer inner;
};

extern "C" {

spv_optimizer_options spvOptimizerOptionsCreate() { return new spv_optimizer_options_t; }

void spvOptimizerOptionsDestroy(spv_optimizer_options options) { delete options; }

void spvOptimizerOptionsSetRunValidator(spv_optimizer_options options, bool validates) {
    options->runs_validator = validates;
}

void spvOptimizerOptionsSetValidatorOptions(spv_optimizer_options options, spv_validator_options validator_options) {
    options->validator_settings = kernmill::host::copy_settings(validator_options);
}

void spvOptimizerOptionsSetMaxIdBound(spv_optimizer_options options, uint32_t bound) { options->max_id_bound = bound; }

void spvOptimizerOptionsSetPreserveBindings(spv_optimizer_options options, bool preserves) {
    options->preserves_bindings = preserves;
}

void spvOptimizerOptionsSetPreserveSpecConstants(spv_optimizer_options options, bool preserves) {
    options->preserves_spec_constants = preserves;
}

spv_optimizer_t *spvOptimizerCreate(spv_target_env env) { return new spv_optimizer_t{spvtools::Optimizer(env)}; }

void spvOptimizerDestroy(spv_optimizer_t *optimizer) { delete optimizer; }

void spvOptimizerSetMessageConsumer(spv_optimizer_t *optimizer, spv_message_consumer consumer) {
    optimizer->inner.SetMessageConsumer(
        [consumer](spv_message_level_t level, const char *source, const spv_position_t &position, const char *message) {
            if (consumer) consumer(level, source, &position, message);
        });
}

void spvOptimizerRegisterLegalizationPasses(spv_optimizer_t *optimizer) {
    optimizer->inner.RegisterLegalizationPasses();
}

void spvOptimizerRegisterPerformancePasses(spv_optimizer_t *optimizer) { optimizer->inner.RegisterPerformancePasses(); }

void spvOptimizerRegisterSizePasses(spv_optimizer_t *optimizer) { optimizer->inner.RegisterSizePasses(); }

bool spvOptimizerRegisterPassFromFlag(spv_optimizer_t *optimizer, const char *flag) {
    return optimizer->inner.RegisterPassFromFlag(flag ? flag : "");
}

bool spvOptimizerRegisterPassesFromFlags(spv_optimizer_t *optimizer, const char **flags, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (!spvOptimizerRegisterPassFromFlag(optimizer, flags[i])) return false;
    }
    return true;
}

bool spvOptimizerRegisterPassesFromFlagsWhilePreservingTheInterface(spv_optimizer_t *optimizer, const char **flags,
                                                                    size_t count) {
    return spvOptimizerRegisterPassFromFlag(optimizer, "--preserve-interface") &&
           spvOptimizerRegisterPassesFromFlags(optimizer, flags, count);
}

spv_result_t spvOptimizerRun(spv_optimizer_t *optimizer, const uint32_t *words, size_t count, spv_binary *output,
                             spv_optimizer_options options) try {
    if (!optimizer || !output) return SPV_ERROR_INVALID_POINTER;
    *output = nullptr;
    std::vector<uint32_t> result;
    if (!optimizer->inner.Run(words, count, &result, options)) return SPV_ERROR_INTERNAL;

    auto binary = std::make_unique<spv_binary_t>();
    binary->code = new uint32_t[result.size()];
    binary->wordCount = result.size();
    std::copy(result.begin(), result.end(), binary->code);
    *output = binary.release();
    return SPV_SUCCESS;
} catch (const std::bad_alloc &) {
    return SPV_ERROR_OUT_OF_MEMORY;
}

// For hosts without SPIRV-Tools. Both libraries allocate binaries with `new`, so either's function frees the other's.
[[gnu::weak]] void spvBinaryDestroy(spv_binary binary) {
    if (binary) delete[] binary->code;
    delete binary;
}
}
