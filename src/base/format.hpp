#pragma once

#include <string>

#include <fmt/core.h>

namespace keel {

std::string format_erased(fmt::string_view pattern, fmt::format_args arguments);

// fmt::format, with fmt's implementation compiled in one file instead of in every user.
template <class... Args>
std::string formatted(fmt::format_string<Args...> pattern, Args&&... arguments) {
  return format_erased(pattern, fmt::make_format_args(arguments...));
}

}  // namespace keel
