#pragma once

#include "energy/summary.hpp"

namespace keel::energy {

inline constexpr std::size_t largest_report = std::size_t{64} << 20U;

// Reads what `measure --json` wrote.
Result<Summary> parse_report(std::string_view json);

}  // namespace keel::energy
