#pragma once

#include "host.hpp"

// SPIRV-Tools' object has no getters. So this library defines every function that makes, changes or frees one, and with
// them the object itself.
struct spv_optimizer_options_t {
    // Theirs starts with a bool, so this tells the two apart if a host has linked that library first.
    static constexpr char OURS = 'k';
    char maker = OURS;
    // A setter that a later SPIRV-Tools adds writes here, and does no harm.
    char unused[255] = {};

    bool runs_validator = true;
    bool preserves_bindings = false;
    bool preserves_spec_constants = false;
    uint32_t max_id_bound = 0x3fffff;
    kernmill::host::ValidatorSettings validator_settings;
};
