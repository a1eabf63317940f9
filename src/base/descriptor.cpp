#include "base/descriptor.hpp"

#include <poll.h>

#include <array>
#include <cerrno>

namespace keel {

OrErrno<std::size_t> read_some(int descriptor, std::span<char> buffer) {
  while (true) {
    const ssize_t count = ::read(descriptor, buffer.data(), buffer.size());
    if (count >= 0) return static_cast<std::size_t>(count);
    if (errno != EINTR) return errno_of(errno);
  }
}

OrErrno<std::string> read_to_end(int descriptor, std::size_t limit) {
  std::string bytes;
  std::array<char, 16384> buffer;
  while (true) {
    const auto count = read_some(descriptor, buffer);
    KEEL_TRY(count);
    if (*count == 0) return bytes;
    if (*count > limit - bytes.size()) return errno_of(EFBIG);
    bytes.append(buffer.data(), *count);
  }
}

OrErrno<void> write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor, bytes.data(), bytes.size());
    if (count >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(count));
    } else if (errno == EAGAIN) {  // The caller's shell left the stream non-blocking.
      pollfd writable{descriptor, POLLOUT, 0};
      ::poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      return errno_of(errno);
    }
  }
  return {};
}

}  // namespace keel
