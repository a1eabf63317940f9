// What top and serve share.
#pragma once

#include "cli/command.hpp"
#include "watch/watch.hpp"

namespace keel::cli {

Option keep_awake_option();

// By --root, --gpu, --timeout and --keep-awake. `steady_views` as for Watch::Manner.
Result<std::unique_ptr<watch::Watch>> open_watch(const Invocation& call, bool steady_views);

}  // namespace keel::cli
