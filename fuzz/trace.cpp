#include "energy/trace.hpp"

#include "report/energy.hpp"
#include "target.hpp"

void fuzz(std::string_view bytes) {
  using namespace keel;
  energy::Series series;
  const auto trace =
      energy::replay_trace(archive::source_of(bytes), [&](auto events) { series.add(events); });
  if (!trace) return;
  for (const energy::Window& window : trace->windows) {
    report::energy_text(summarise(window, trace->head.sensors, trace->head.epoch, ""), {}, false);
  }
  require(report::power_plot(series, trace->head.sensors, trace->windows).find("<script") ==
          std::string::npos);
}
