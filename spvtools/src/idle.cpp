#include "idle.hpp"

#include <atomic>

namespace kernmill {

// There is no lock and no destructor, so a host may fork or exit while other threads run. Whoever empties a slot owns
// what was in it.
static std::atomic<Session *> slots[16];
static std::atomic<size_t> evictions;

static std::string key_of(const std::vector<const Step *> &steps) {
    std::string key;
    for (const Step *step : steps) {
        for (const std::string &flag : step->flags) key.append(flag.c_str()).push_back('\0');
        for (auto [id, bits] : step->spec_defaults) key += std::to_string(id) + ':' + std::to_string(bits) + '\0';
    }
    return key;
}

std::unique_ptr<Session> take_session(const std::vector<const Step *> &steps) {
    std::string key = key_of(steps);
    for (auto &slot : slots) {
        std::unique_ptr<Session> idle(slot.exchange(nullptr));
        if (!idle) continue;
        if (idle->key == key) return idle;
        keep_session(std::move(idle));
    }
    auto session = std::make_unique<Session>();
    for (const Step *step : steps) session->add(*step);
    session->key = std::move(key);
    return session;
}

void keep_session(std::unique_ptr<Session> session) {
    Session *kept = session.release();
    for (auto &slot : slots) {
        Session *empty = nullptr;
        if (slot.compare_exchange_strong(empty, kept)) return;
    }
    delete slots[evictions++ % std::size(slots)].exchange(kept);
}

} // namespace kernmill
