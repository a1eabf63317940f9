// The token, which also fits into a legacy handle. The guard includes this too, so it needs no library.
#pragma once

#include "host/memory_api.hpp"

namespace keel::share {

struct Token {
  static constexpr unsigned char this_version = 1;

  char mark[4] = {'G', 'K', 'S', 'H'};
  unsigned char version = this_version;
  unsigned char family = 0;
  unsigned char unused[2] = {};
  unsigned char socket[8] = {};   // Random, but any user can list the sockets' names.
  unsigned char secret[16] = {};  // Random, and sent only to a socket of the same user.

  bool operator==(const Token&) const = default;
};
static_assert(sizeof(Token) == 32);

// The token takes ROCr's half. In the other, a size of 0 makes a HIP without the bridge refuse the handle
// before its driver sees it.
inline bool carries_token(const host::memory::LegacyHandle& handle) {
  const Token blank;
  for (std::size_t i = 0; i < sizeof handle.bytes; ++i) {
    if (i < sizeof blank.mark && handle.bytes[i] != static_cast<unsigned char>(blank.mark[i])) return false;
    if (i >= sizeof blank && handle.bytes[i] != 0) return false;
  }
  return true;
}

}  // namespace keel::share
