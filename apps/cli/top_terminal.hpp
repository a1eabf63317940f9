// The terminal, through ncursesw. It is put back as it was on any ending that a process can see.
#pragma once

#include <chrono>
#include <memory>

#include "base/error.hpp"
#include "cli/top_canvas.hpp"

namespace keel::cli::top {

// Keys beside letters.
enum Key : std::int8_t {
  none = -1,
  up = -2,
  down = -3,
  home = -4,
  end = -5,
  page_up = -6,
  page_down = -7,
  resized = -8,
  hung_up = -9
};

class Terminal {
 public:
  // One at a time.
  static Result<std::unique_ptr<Terminal>> open(bool ascii, bool colour);
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;
  ~Terminal();

  Canvas blank() const;
  void show(const Canvas& canvas) const;
  // A letter or a Key.
  static int next_key(std::chrono::steady_clock::time_point until);

 private:
  Terminal() = default;

  bool unicode_ = false, colour_ = false;
};

}  // namespace keel::cli::top
