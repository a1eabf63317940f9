#pragma once

#include <chrono>
#include <functional>
#include <string>

#include "base/error.hpp"

namespace keel::host {

// Runs a vendor's code where it cannot take this process down, and gives the text that it returns. The inner
// error says how the child ended instead. ETIMEDOUT after `limit`, which also serves callers without a
// deadline of their own.
OrErrno<Result<std::string>> call_in_child(const std::function<std::string()>& work,
                                           std::chrono::milliseconds limit = std::chrono::minutes(1));

}  // namespace keel::host
