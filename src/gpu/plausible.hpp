#pragma once

#include "base/metric.hpp"
#include "base/reading.hpp"

namespace keel::gpu {

// `reading`, unless its value is one that stands for "none" in that metric or that no GPU can have.
Reading plausible(Metric metric, const Reading& reading);

}  // namespace keel::gpu
