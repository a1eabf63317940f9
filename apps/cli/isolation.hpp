#pragma once

#include <functional>

namespace keel::cli {

// Runs `work` and exits with its status, even if it leaves a thread stuck in the kernel.
//
// A process cannot end while one of its threads waits in a driver that never wakes it. So the work is done
// in a child, which can be left behind. It lets go of the caller's pipes first.
[[noreturn]] void run_isolated(const std::function<int()>& work);

}  // namespace keel::cli
