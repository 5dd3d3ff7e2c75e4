/* The C interface of SPIRV-Tools' optimizer, as libkernmill_spvtools implements it. See docs/toolchains.md. */

#ifndef KERNMILL_SPVTOOLS_H
#define KERNMILL_SPVTOOLS_H

/* A host that has SPIRV-Tools gets the types from there, since it needs the rest of that header too. Define
   KERNMILL_SPVTOOLS_ALONE to use the ones below even so. */
#if !defined(KERNMILL_SPVTOOLS_ALONE) && !__has_include(<spirv-tools/libspirv.h>)
#define KERNMILL_SPVTOOLS_ALONE
#endif

#ifndef KERNMILL_SPVTOOLS_ALONE
#include <spirv-tools/libspirv.h>
#endif

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#ifdef KERNMILL_SPVTOOLS_ALONE

/* The names, numbers and layouts of these types are the binary interface. */

typedef enum spv_result_t {
    SPV_SUCCESS = 0,
    SPV_ERROR_INTERNAL = -1,
    SPV_ERROR_OUT_OF_MEMORY = -2,
    SPV_ERROR_INVALID_POINTER = -3,
    SPV_FORCE_32BIT_spv_result_t = 0x7fffffff
} spv_result_t;

typedef enum spv_message_level_t {
    SPV_MSG_FATAL = 0,
    SPV_MSG_INTERNAL_ERROR = 1,
    SPV_MSG_ERROR = 2,
    SPV_MSG_WARNING = 3,
    SPV_MSG_INFO = 4,
    SPV_MSG_DEBUG = 5
} spv_message_level_t;

/* kernmill only hands the environment on to the host's validator. */
typedef enum {
    SPV_ENV_UNIVERSAL_1_0 = 0,
    SPV_ENV_UNIVERSAL_1_1 = 2,
    SPV_ENV_UNIVERSAL_1_2 = 10,
    SPV_ENV_UNIVERSAL_1_3 = 17,
    SPV_ENV_UNIVERSAL_1_4 = 20,
    SPV_ENV_UNIVERSAL_1_5 = 22,
    SPV_ENV_UNIVERSAL_1_6 = 24,

    SPV_ENV_VULKAN_1_0 = 1,
    SPV_ENV_VULKAN_1_1 = 18,
    SPV_ENV_VULKAN_1_1_SPIRV_1_4 = 21,
    SPV_ENV_VULKAN_1_2 = 23,
    SPV_ENV_VULKAN_1_3 = 25,
    SPV_ENV_VULKAN_1_4 = 26,

    SPV_ENV_OPENGL_4_0 = 5,
    SPV_ENV_OPENGL_4_1 = 6,
    SPV_ENV_OPENGL_4_2 = 7,
    SPV_ENV_OPENGL_4_3 = 8,
    SPV_ENV_OPENGL_4_5 = 9,

    SPV_ENV_OPENCL_1_2 = 11,
    SPV_ENV_OPENCL_2_0 = 13,
    SPV_ENV_OPENCL_2_1 = 3,
    SPV_ENV_OPENCL_2_2 = 4,
    SPV_ENV_OPENCL_EMBEDDED_1_2 = 12,
    SPV_ENV_OPENCL_EMBEDDED_2_0 = 14,
    SPV_ENV_OPENCL_EMBEDDED_2_1 = 15,
    SPV_ENV_OPENCL_EMBEDDED_2_2 = 16
} spv_target_env;

/* All zero in kernmill's own messages, whose text gives the place. */
typedef struct spv_position_t {
    size_t line;
    size_t column;
    size_t index;
} spv_position_t;

typedef struct spv_binary_t {
    uint32_t *code;
    size_t wordCount;
} spv_binary_t, *spv_binary;

#endif /* KERNMILL_SPVTOOLS_ALONE */

/* The rest agrees with SPIRV-Tools' header, and older releases of that lack a part of it. */

typedef struct spv_optimizer_t spv_optimizer_t;
typedef struct spv_optimizer_options_t spv_optimizer_options_t, *spv_optimizer_options;
typedef struct spv_validator_options_t spv_validator_options_t, *spv_validator_options;
typedef void (*spv_message_consumer)(spv_message_level_t level, const char *source, const spv_position_t *position,
                                     const char *message);

/* New options ask for validation, preserve nothing, and allow an id bound of 4,194,303. */
spv_optimizer_options spvOptimizerOptionsCreate(void);
void spvOptimizerOptionsDestroy(spv_optimizer_options options);
void spvOptimizerOptionsSetRunValidator(spv_optimizer_options options, bool validates);
/* Takes a copy. Only the host's SPIRV-Tools can make the argument. */
void spvOptimizerOptionsSetValidatorOptions(spv_optimizer_options options, spv_validator_options validator_options);
/* A run fails if its result has a greater bound. */
void spvOptimizerOptionsSetMaxIdBound(spv_optimizer_options options, uint32_t bound);
void spvOptimizerOptionsSetPreserveBindings(spv_optimizer_options options, bool preserves);
void spvOptimizerOptionsSetPreserveSpecConstants(spv_optimizer_options options, bool preserves);

/* Each of these does what its namesake in spirv-tools/optimizer.hpp does. */
spv_optimizer_t *spvOptimizerCreate(spv_target_env env);
void spvOptimizerDestroy(spv_optimizer_t *optimizer);
void spvOptimizerSetMessageConsumer(spv_optimizer_t *optimizer, spv_message_consumer consumer);
void spvOptimizerRegisterLegalizationPasses(spv_optimizer_t *optimizer);
void spvOptimizerRegisterPerformancePasses(spv_optimizer_t *optimizer);
void spvOptimizerRegisterSizePasses(spv_optimizer_t *optimizer);
bool spvOptimizerRegisterPassFromFlag(spv_optimizer_t *optimizer, const char *flag);
bool spvOptimizerRegisterPassesFromFlags(spv_optimizer_t *optimizer, const char **flags, size_t count);
bool spvOptimizerRegisterPassesFromFlagsWhilePreservingTheInterface(spv_optimizer_t *optimizer, const char **flags,
                                                                    size_t count);

/* On failure *output is null; otherwise free it with spvBinaryDestroy. Null options mean the defaults. */
spv_result_t spvOptimizerRun(spv_optimizer_t *optimizer, const uint32_t *words, size_t count, spv_binary *output,
                             spv_optimizer_options options);
void spvBinaryDestroy(spv_binary binary);

#ifdef __cplusplus
}
#endif

#endif /* KERNMILL_SPVTOOLS_H */
