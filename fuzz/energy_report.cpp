#include "energy/saved_report.hpp"
#include "report/energy.hpp"
#include "target.hpp"

void fuzz(std::string_view bytes) {
  using namespace keel;
  const auto report = energy::parse_report(bytes);
  if (!report) return;
  const energy::Summary merged = energy::merge({*report, *report});
  require(report::energy_text(merged, {}, false).find('\x1b') == std::string::npos);
  report::energy_json(merged, {});
}
