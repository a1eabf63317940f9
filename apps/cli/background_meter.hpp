// `measure --start ID` and `--stop ID`: a meter that outlives the command that started it.
#pragma once

#include "cli/measure_options.hpp"

namespace keel::cli {

// Returns once the meter is measuring. No thread may have been started.
Result<void> start_in_background(Invocation& call, const MeasureOptions& options, const std::string& id);

// Delivers its report. That is kept until it has been delivered, so a failed stop can be tried again.
Result<void> stop_background(const MeasureOptions& options, const std::string& id);

}  // namespace keel::cli
