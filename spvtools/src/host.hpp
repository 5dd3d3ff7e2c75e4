// The validator and the disassembler of the host's SPIRV-Tools, where it has them.
#pragma once

#include <spirv-tools/optimizer.hpp>

#include <optional>

namespace kernmill::host {

struct Diagnostic {
    spv_position_t position;
    std::string message;
};

// The bytes of a spv_validator_options_t, or none for the defaults.
using ValidatorSettings = std::vector<unsigned char>;

ValidatorSettings copy_settings(spv_validator_options options);

bool has_validator();

// Needs a validator. Returns nothing if the module is valid.
std::optional<Diagnostic> validate(spv_target_env env, const ValidatorSettings &settings, const uint32_t *words,
                                   size_t count);

// The module as assembly, or a comment that says why there is none.
std::string disassemble(spv_target_env env, const uint32_t *words, size_t count);

} // namespace kernmill::host
