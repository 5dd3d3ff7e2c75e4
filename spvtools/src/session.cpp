#include "session.hpp"

namespace kernmill {

void Words::replace(KernmillBuffer buffer) {
    kernmill_buffer_free(&owned_);
    owned_ = buffer;
    data_ = static_cast<const uint32_t *>(buffer.data);
    count_ = buffer.size / sizeof *data_;
}

static void remember(void *last_message, const char *message) noexcept {
    try {
        *static_cast<std::string *>(last_message) = message;
    } catch (const std::bad_alloc &) {
        // The status still tells that the call failed.
    }
}

Session::Session() : optimizer_(kernmill_create()) {
    kernmill_set_message_callback(optimizer_, remember, &last_message_);
}

void Session::check(KernmillStatus status, const std::string &culprit) {
    if (status == KERNMILL_STATUS_OK) return;
    std::string message = culprit.empty() ? last_message_ : culprit + ": " + last_message_;
    throw Failure{"kernmill: " + message,
                  status == KERNMILL_STATUS_INTERNAL_ERROR ? SPV_MSG_INTERNAL_ERROR : SPV_MSG_ERROR};
}

void Session::add(const Step &step) {
    for (const std::string &flag : step.flags) check(kernmill_add_flag(optimizer_, flag.c_str()), step.name);
    for (auto [id, bits] : step.spec_defaults) check(kernmill_set_spec_default(optimizer_, id, bits), step.name);
}

void Session::optimize(Words &words) {
    KernmillBuffer result;
    check(kernmill_run(optimizer_, words.begin(), words.size() * sizeof(uint32_t), &result));
    words.replace(result);
}

Session::Module Session::parse(const Words &words) {
    KernmillModule *module;
    check(kernmill_module_parse(optimizer_, words.begin(), words.size() * sizeof(uint32_t), &module));
    return Module(module, kernmill_module_destroy);
}

void Session::find_live_inputs(const Words &words, const Step &step) {
    KernmillBuffer found[2];
    check(kernmill_module_live_inputs(optimizer_, parse(words).get(), &found[0], &found[1]), step.name);
    Words locations(nullptr, 0), built_ins(nullptr, 0);
    locations.replace(found[0]);
    built_ins.replace(found[1]);
    step.locations->insert(locations.begin(), locations.end());
    step.built_ins->insert(built_ins.begin(), built_ins.end());
}

void Session::remove_dead_output_stores(Words &words, const Step &step) {
    std::vector<uint32_t> locations(step.locations->begin(), step.locations->end());
    std::vector<uint32_t> built_ins(step.built_ins->begin(), step.built_ins->end());
    Module module = parse(words);
    check(kernmill_module_remove_dead_output_stores(optimizer_, module.get(), locations.data(), locations.size(),
                                                    built_ins.data(), built_ins.size()),
          step.name);
    KernmillBuffer result;
    check(kernmill_module_write(optimizer_, module.get(), &result), step.name);
    words.replace(result);
}

} // namespace kernmill
