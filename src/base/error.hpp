#pragma once

#include <string>
#include <utility>

#include <tl/expected.hpp>

#include "base/format.hpp"

namespace keel {

// A failure, in words for the user.
struct Error {
  std::string message;
};

template <class T>
using Result = tl::expected<T, Error>;

template <class... Args>
tl::unexpected<Error> fail(fmt::format_string<Args...> pattern, Args&&... arguments) {
  return tl::unexpected<Error>(Error{formatted(pattern, std::forward<Args>(arguments)...)});
}

// Returns the error of a Result that has one.
#define KEEL_TRY(result) \
  if (const auto& keel_tried = (result); !keel_tried) return tl::unexpected(keel_tried.error())

// A value or an errno, for callers that act on which error it was.
template <class T>
using OrErrno = tl::expected<T, int>;

inline tl::unexpected<int> errno_of(int code) { return tl::unexpected<int>(code); }

std::string describe_errno(int code);

}  // namespace keel
