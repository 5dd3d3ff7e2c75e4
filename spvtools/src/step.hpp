// What one flag or token asks for.
#pragma once

#include <spirv-tools/optimizer.hpp>

namespace kernmill {

using NumberSet = std::unordered_set<uint32_t>;

struct Step {
    enum class Kind { Flags, FindLiveInputs, RemoveDeadOutputStores, Impossible };

    // The factory or the flag, for messages.
    std::string name;
    Kind kind = Kind::Flags;
    // Of Flags: what kernmill_add_flag and kernmill_set_spec_default take.
    std::vector<std::string> flags;
    std::vector<std::pair<uint32_t, uint64_t>> spec_defaults;
    // Of the two steps that link stages.
    NumberSet *locations = nullptr;
    NumberSet *built_ins = nullptr;
    // Of Impossible.
    std::string reason;
};

inline Step flags_step(std::string name, std::vector<std::string> flags) {
    Step step;
    step.name = std::move(name);
    step.flags = std::move(flags);
    return step;
}

inline Step impossible_step(std::string name, std::string reason) {
    Step step;
    step.name = std::move(name);
    step.kind = Step::Kind::Impossible;
    step.reason = std::move(reason);
    return step;
}

} // namespace kernmill

struct spvtools::Optimizer::PassToken::Impl {
    kernmill::Step step;
};
