// One call of Optimizer::Run.
#pragma once

#include "options.hpp"
#include "session.hpp"

namespace kernmill {

// All that a host has told an optimizer.
struct Plan {
    spv_target_env env;
    spvtools::MessageConsumer consumer;
    std::vector<Step> steps;
    std::ostream *print_all = nullptr;
    std::ostream *time_report = nullptr;
    bool validates_after_all = false;

    void tell(spv_message_level_t level, const std::string &message, const spv_position_t &position = {}) const {
        if (consumer) consumer(level, nullptr, position, message.c_str());
    }
};

// Replaces the words by the optimized module, or throws a Failure.
void run(const Plan &plan, const spv_optimizer_options_t &options, Words &words);

} // namespace kernmill
