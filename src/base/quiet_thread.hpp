#pragma once

#include <csignal>
#include <thread>
#include <utility>

namespace keel {

// The program's signals are not for our threads.
template <class Body>
std::thread quiet_thread(Body body) {
  struct Blocked {
    sigset_t before{};
    Blocked() {
      sigset_t all;
      ::sigfillset(&all);
      ::pthread_sigmask(SIG_SETMASK, &all, &before);
    }
    ~Blocked() { ::pthread_sigmask(SIG_SETMASK, &before, nullptr); }
  } const blocked;
  return std::thread(std::move(body));
}

}  // namespace keel
