// A view as Prometheus's text format, version 0.0.4.
#pragma once

#include "machine/processes.hpp"
#include "watch/view.hpp"

namespace keel::report {

inline constexpr std::string_view prometheus_type = "text/plain; version=0.0.4; charset=utf-8";

// Without `with_energy`, for a program that does not live long enough to count. `processes` may be null.
std::string prometheus_text(const watch::View& view, const machine::Processes* processes, bool with_energy);

// What `list --json` writes, from the view's readings.
std::string view_json(const watch::View& view);

}  // namespace keel::report
