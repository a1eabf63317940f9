// The doctor, run now and then on a thread of its own.
#pragma once

#include <future>

#include "watch/view.hpp"

namespace keel::watch {

class Rounds {
 public:
  // Starts a checkup if one is due. Waits for it, briefly, only where there is no recent one to give.
  // A checkup can leave threads in a hung GPU, so the pauses double while there is one.
  void start_if_due(const machine::Machine& machine, double now, bool any_hung);
  // Makes the next one due at once.
  void hurry() { next_ = 0; }

  // For the one under way, and two minutes at most.
  void wait() const;
  bool is_running();
  const std::optional<Checkup>& latest();

 private:
  std::future<Checkup> running_;
  std::optional<Checkup> latest_;
  double next_ = 0, pause_ = 0;
};

}  // namespace keel::watch
