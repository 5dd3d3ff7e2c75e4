// Sessions that wait to be used again. A host makes an optimizer for each shader, nearly always with the same passes,
// and on a small shader a new schedule would be most of the allocations.
#pragma once

#include "session.hpp"

namespace kernmill {

// An idle session with just these steps, or else a new one.
std::unique_ptr<Session> take_session(const std::vector<const Step *> &steps);

// If enough sessions are waiting, this frees one of them.
void keep_session(std::unique_ptr<Session> session);

} // namespace kernmill
