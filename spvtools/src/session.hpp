// kernmill's C API, with owners for what it allocates and exceptions for its failures.
#pragma once

#include "step.hpp"

#include <kernmill.h>

namespace kernmill {

// Thrown and caught inside this library, and never through Rust's frames.
struct Failure {
    std::string message;
    spv_message_level_t level = SPV_MSG_ERROR;
    spv_position_t position = {};
};

// A module that is the host's or, once a step has changed it, kernmill's.
class Words {
  public:
    Words(const uint32_t *data, size_t count) : data_(data), count_(count) {}
    Words(const Words &) = delete;
    Words &operator=(const Words &) = delete;
    ~Words() { kernmill_buffer_free(&owned_); }

    const uint32_t *begin() const { return data_; }
    const uint32_t *end() const { return data_ + count_; }
    size_t size() const { return count_; }
    void replace(KernmillBuffer buffer);

  private:
    const uint32_t *data_;
    size_t count_;
    KernmillBuffer owned_ = {};
};

// One KernmillOptimizer.
class Session {
  public:
    Session();
    Session(const Session &) = delete;
    Session &operator=(const Session &) = delete;
    ~Session() { kernmill_destroy(optimizer_); }

    void add(const Step &step);
    std::string pipeline() { return kernmill_pipeline(optimizer_); }

    void optimize(Words &words);
    KernmillPassReports reports() { return kernmill_reports(optimizer_); }

    void find_live_inputs(const Words &words, const Step &step);
    void remove_dead_output_stores(Words &words, const Step &step);

    // Tells sessions with different steps apart.
    std::string key;

  private:
    using Module = std::unique_ptr<KernmillModule, void (*)(KernmillModule *)>;

    Module parse(const Words &words);
    // Throws unless the status is OK. `culprit` starts the message.
    void check(KernmillStatus status, const std::string &culprit = "");

    KernmillOptimizer *optimizer_;
    std::string last_message_;
};

} // namespace kernmill
