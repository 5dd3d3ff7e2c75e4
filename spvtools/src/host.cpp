#include "host.hpp"

#include <cstddef>
#include <cstring>

// The references are weak, so each is null in a host without SPIRV-Tools, or with one that is too old for it.
extern "C" {
struct spv_context_t;

struct spv_const_binary_t {
    const uint32_t *code;
    size_t wordCount;
};

struct spv_diagnostic_t {
    spv_position_t position;
    char *error;
    bool isTextSource;
};

struct spv_text_t {
    const char *str;
    size_t length;
};

[[gnu::weak]] spv_context_t *spvContextCreate(spv_target_env);
[[gnu::weak]] void spvContextDestroy(spv_context_t *);
[[gnu::weak]] void spvDiagnosticDestroy(spv_diagnostic_t *);
[[gnu::weak]] void spvTextDestroy(spv_text_t *);
[[gnu::weak]] spv_result_t spvBinaryToText(const spv_context_t *, const uint32_t *, size_t, uint32_t, spv_text_t **,
                                           spv_diagnostic_t **);
[[gnu::weak]] spv_result_t spvValidateWithOptions(const spv_context_t *, spv_validator_options, spv_const_binary_t *,
                                                  spv_diagnostic_t **);
[[gnu::weak]] spv_validator_options spvValidatorOptionsCreate();
[[gnu::weak]] void spvValidatorOptionsDestroy(spv_validator_options);

using SwitchSetter = void(spv_validator_options, bool);
[[gnu::weak]] SwitchSetter spvValidatorOptionsSetAllowLocalSizeId, spvValidatorOptionsSetAllowOffsetTextureOperand,
    spvValidatorOptionsSetAllowVulkan32BitBitwise, spvValidatorOptionsSetBeforeHlslLegalization,
    spvValidatorOptionsSetFriendlyNames, spvValidatorOptionsSetRelaxBlockLayout,
    spvValidatorOptionsSetRelaxLogicalPointer, spvValidatorOptionsSetRelaxStoreStruct,
    spvValidatorOptionsSetScalarBlockLayout, spvValidatorOptionsSetSkipBlockLayout,
    spvValidatorOptionsSetUniformBufferStandardLayout, spvValidatorOptionsSetWorkgroupScalarBlockLayout;

using LayoutSetter = void(spv_validator_options, uint32_t, uint32_t);
[[gnu::weak]] LayoutSetter spvValidatorOptionsSetBufferDescriptorLayout, spvValidatorOptionsSetImageDescriptorLayout,
    spvValidatorOptionsSetSamplerDescriptorLayout, spvValidatorOptionsSetTensorDescriptorLayout;
}

namespace kernmill::host {

template <typename T> using Owned = std::unique_ptr<T, void (*)(T *)>;

// A host may free its validator options once it has passed them, so they must be copied. They are a plain struct with
// no getters, whose size depends on the release. So let the host's own setters write to blank memory, and see how far
// they reach. The limits come first in the struct, and are covered by that.
static size_t measure_settings() {
    alignas(std::max_align_t) unsigned char blank[1024] = {};
    auto options = reinterpret_cast<spv_validator_options>(blank);
    for (SwitchSetter *set :
         {spvValidatorOptionsSetAllowLocalSizeId, spvValidatorOptionsSetAllowOffsetTextureOperand,
          spvValidatorOptionsSetAllowVulkan32BitBitwise, spvValidatorOptionsSetBeforeHlslLegalization,
          spvValidatorOptionsSetFriendlyNames, spvValidatorOptionsSetRelaxBlockLayout,
          spvValidatorOptionsSetRelaxLogicalPointer, spvValidatorOptionsSetRelaxStoreStruct,
          spvValidatorOptionsSetScalarBlockLayout, spvValidatorOptionsSetSkipBlockLayout,
          spvValidatorOptionsSetUniformBufferStandardLayout, spvValidatorOptionsSetWorkgroupScalarBlockLayout}) {
        if (set) set(options, true);
    }
    for (LayoutSetter *set :
         {spvValidatorOptionsSetBufferDescriptorLayout, spvValidatorOptionsSetImageDescriptorLayout,
          spvValidatorOptionsSetSamplerDescriptorLayout, spvValidatorOptionsSetTensorDescriptorLayout}) {
        if (set) set(options, UINT32_MAX, UINT32_MAX);
    }
    size_t size = sizeof blank;
    while (size > 0 && blank[size - 1] == 0) size--;
    return size;
}

ValidatorSettings copy_settings(spv_validator_options options) {
    if (!options) return {};
    static const size_t size = measure_settings();
    auto bytes = reinterpret_cast<const unsigned char *>(options);
    return ValidatorSettings(bytes, bytes + size);
}

bool has_validator() {
    return spvValidateWithOptions && spvValidatorOptionsCreate && spvContextCreate && spvDiagnosticDestroy;
}

std::optional<Diagnostic> validate(spv_target_env env, const ValidatorSettings &settings, const uint32_t *words,
                                   size_t count) {
    Owned<spv_context_t> context(spvContextCreate(env), spvContextDestroy);
    if (!context) return Diagnostic{{}, "the validator does not know target environment " + std::to_string(env)};
    Owned<spv_validator_options_t> options(spvValidatorOptionsCreate(), spvValidatorOptionsDestroy);
    if (!settings.empty()) std::memcpy(options.get(), settings.data(), settings.size());

    spv_const_binary_t binary{words, count};
    spv_diagnostic_t *found = nullptr;
    spv_result_t result = spvValidateWithOptions(context.get(), options.get(), &binary, &found);
    Owned<spv_diagnostic_t> diagnostic(found, spvDiagnosticDestroy);
    if (result == SPV_SUCCESS) return std::nullopt;
    if (!diagnostic) return Diagnostic{{}, "the validator refuses the module"};
    return Diagnostic{diagnostic->position, diagnostic->error};
}

std::string disassemble(spv_target_env env, const uint32_t *words, size_t count) {
    if (!spvBinaryToText || !spvContextCreate || !spvTextDestroy) return "; the host has no disassembler\n";
    constexpr uint32_t NO_HEADER = 1 << 5, FRIENDLY_NAMES = 1 << 6;
    Owned<spv_context_t> context(spvContextCreate(env), spvContextDestroy);
    spv_text_t *made = nullptr;
    if (context) spvBinaryToText(context.get(), words, count, NO_HEADER | FRIENDLY_NAMES, &made, nullptr);
    Owned<spv_text_t> text(made, spvTextDestroy);
    return text ? std::string(text->str, text->length) : "; the host's disassembler refuses the module\n";
}

} // namespace kernmill::host
