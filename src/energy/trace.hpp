// Traces: a meter's events as CSV. The format is described in docs/energy.md.
#pragma once

#include "archive/compression.hpp"
#include "energy/meter.hpp"

namespace keel::energy {

inline constexpr int trace_format = 1;

struct TraceHead {
  std::string host;
  double epoch = 0;
  std::vector<SensorInfo> sensors;
};

std::string trace_head_text(const TraceHead& head);
std::string trace_rows(std::span<const Event> events);

struct Replayed {
  TraceHead head;
  std::vector<Window> windows;
  bool cut = false;  // A window had not ended, and is taken to end with the last sample.
};

// Works the windows out again, in bounded memory. `listener` hears each event.
Result<Replayed> replay_trace(const archive::Source& source, const Meter::Listener& listener);

}  // namespace keel::energy
