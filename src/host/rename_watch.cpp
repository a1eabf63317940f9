#include "host/rename_watch.hpp"

#include <sys/inotify.h>
#include <sys/ioctl.h>

#include <array>
#include <climits>
#include <cstdio>

namespace keel::host {

bool RenameWatch::cover(int root, std::string_view path) {
  std::call_once(created_, [this] {
    events_ = Descriptor(::inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
    trusted_ = static_cast<bool>(events_);
  });
  if (!trusted_) return false;
  // Not the root itself, which may be a busy place such as "/".
  for (std::size_t end = path.find('/'); end != std::string_view::npos; end = path.find('/', end + 1)) {
    std::array<char, PATH_MAX> folder;
    const int size = std::snprintf(folder.data(), folder.size(), "/proc/self/fd/%d/%.*s", root,
                                   static_cast<int>(end), path.data());
    if (size >= PATH_MAX) return false;
    if (::inotify_add_watch(events_.get(), folder.data(), IN_MOVE | IN_DELETE | IN_MOVE_SELF) < 0) {
      return false;
    }
  }
  return true;
}

bool RenameWatch::nothing_changed() {
  if (!trusted_) return false;
  int waiting = 0;
  if (::ioctl(events_.get(), FIONREAD, &waiting) == 0 && waiting == 0) return true;
  trusted_ = false;
  return false;
}

}  // namespace keel::host
