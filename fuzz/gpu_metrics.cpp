#include <cmath>

#include "amd/table_readings.hpp"
#include "target.hpp"

void fuzz(std::string_view bytes) {
  using namespace keel;
  static const std::array chips{amd::Chip{}, amd::chip_of(0x738c, ""), amd::chip_of(0x1638, ""),
                                amd::chip_of(0x163f, "")};
  amd::Places places;
  const auto table = amd::MetricsTable::parse(bytes, places);
  if (!table) return;
  table->raw_fields();
  for (const amd::Chip& chip : chips) {
    for (const Metric metric : all_metrics) {
      const Reading reading = reading_from(*table, chip, metric);
      require(!reading || std::isfinite(reading.value()));
    }
  }
}
