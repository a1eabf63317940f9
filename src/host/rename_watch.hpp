#pragma once

#include <atomic>
#include <mutex>
#include <string_view>

#include "base/descriptor.hpp"

namespace keel::host {

// In an ordinary directory, unlike sysfs, a descriptor goes on reading a file that has been replaced. This
// tells with one system call whether any watched name has changed. Events are never taken from the queue,
// so threads and forked children agree; after the first change the answer stays no.
class RenameWatch {
 public:
  // Watches every folder from `root` down to the file at `path`. Allocates nothing.
  bool cover(int root, std::string_view path);
  bool nothing_changed();

 private:
  std::once_flag created_;
  Descriptor events_;
  std::atomic<bool> trusted_{false};
};

}  // namespace keel::host
