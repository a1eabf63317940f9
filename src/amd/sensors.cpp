#include "amd/sensors.hpp"

#include <array>

#include "amd/table_readings.hpp"
#include "base/strings.hpp"
#include "gpu/plausible.hpp"

namespace keel::amd {
namespace {

struct PlainFile {
  Metric metric;
  const char* source;  // "sysfs/" and the file's name. Each holds a number in the metric's base unit.
};

constexpr auto plain_files = std::to_array<PlainFile>({
    {Metric::busy, "sysfs/gpu_busy_percent"},
    {Metric::busy_memory, "sysfs/mem_busy_percent"},
    {Metric::memory_total, "sysfs/mem_info_vram_total"},
    {Metric::memory_used, "sysfs/mem_info_vram_used"},
    {Metric::memory_visible_total, "sysfs/mem_info_vis_vram_total"},
    {Metric::memory_visible_used, "sysfs/mem_info_vis_vram_used"},
    {Metric::memory_shared_total, "sysfs/mem_info_gtt_total"},
    {Metric::memory_shared_used, "sysfs/mem_info_gtt_used"},
});

bool is_power(Metric metric) { return metric == Metric::power || metric == Metric::power_average; }

// What no table holds, so that asking for it costs no message to the firmware.
bool never_in_table(Metric metric) {
  return about(metric).unit == "B" || about(metric).name.starts_with("power_cap") ||
         metric == Metric::fan_duty;
}

}  // namespace

// Read at most once in a visit, so that its readings belong to one moment.
class Sensors::LazyTable {
 public:
  LazyTable(gpu::Visit& visit, host::File& file) : visit_(visit), file_(file) {}

  const gpu::OrWhy<MetricsTable>& get() {
    if (table_) return *table_;
    const auto bytes = visit_.bytes(file_, buffer_);
    table_ = bytes ? MetricsTable::parse(*bytes, walked_) : tl::unexpected(bytes.error());
    return *table_;
  }

 private:
  gpu::Visit& visit_;
  host::File& file_;
  std::array<char, largest_table> buffer_;
  Places walked_;
  std::optional<gpu::OrWhy<MetricsTable>> table_;
};

Sensors::Sensors(host::Host& host, const pci::SysfsDevice& device, const Chip& chip)
    : chip_(chip), table_file_(host.file(device.path + "/gpu_metrics")), hwmon_(host, device.path) {
  for (const PlainFile& file : plain_files) {
    plain_files_.push_back(host.file(concatenated({device.path, "/", last_component(file.source)})));
  }
}

Reading Sensors::from_files(gpu::Visit& visit, Metric metric) {
  for (std::size_t i = 0; i < plain_files.size(); ++i) {
    if (plain_files[i].metric != metric) continue;
    const auto raw = visit.number(*plain_files_[i]);
    if (!raw) return raw.error();
    if (*raw == 0xffff || *raw == 0xffffffff) return Why::unsupported;
    return gpu::plausible(metric, {static_cast<double>(*raw), plain_files[i].source});
  }
  // On an APU the chip's code passes 1/256 W in the low byte, and hwmon's takes it for mW.
  return hwmon_.read(visit, metric).noting(Note::may_read_low, chip_.carve_out && is_power(metric));
}

Reading Sensors::read_one(gpu::Visit& visit, LazyTable& lazy, Metric metric) {
  if (never_in_table(metric)) return from_files(visit, metric);
  const auto& table = lazy.get();
  const Reading tabled = table ? reading_from(*table, chip_, metric) : Reading(table.error());
  if (!tabled) return or_else(tabled, [&] { return from_files(visit, metric); });

  const bool smoothed =
      metric == Metric::power && table->version().format == 2 && power_is_averaged(*table, chip_);
  if (!smoothed && !tabled.has(Note::may_wrap) && !tabled.has(Note::assumed_unit)) return tabled;
  const Reading better = from_files(visit, metric);
  // Before Linux 6.6 hwmon has only the same average, and less exactly.
  return better && (!smoothed || contains(better.source(), "input")) ? better : tabled;
}

void Sensors::read(gpu::Visit& visit, std::span<const Metric> metrics, std::span<Reading> readings) {
  LazyTable table(visit, *table_file_);
  visit.read_all(metrics, readings, [&](Metric metric) -> Reading {
    const Reading reading = with_scope(read_one(visit, table, metric), chip_, metric);
    if (reading || !chip_.two_dies || !is_about_the_package(metric)) return reading;
    const auto& parsed = table.get();
    return parsed && parsed->bits(Field::average_socket_power) == 0 ? Why::other_die : reading;
  });
}

gpu::Clocks Sensors::clocks(gpu::Visit& visit) {
  LazyTable lazy(visit, *table_file_);
  gpu::ClockReadings readings;
  visit.read_all(gpu::clock_metrics, readings, [&](Metric metric) { return read_one(visit, lazy, metric); });
  gpu::Clocks clocks = gpu::clocks_from(readings);
  if (const auto& table = lazy.get()) {
    if (auto dies = die_clocks_from(*table); !dies.empty()) clocks.dies = std::move(dies);
    clocks.residency = residency_from(*table);
  }
  return clocks;
}

// A link that the board does not use has all bits set.
void Sensors::count_links(gpu::Visit& visit, gpu::Health& health) {
  LazyTable lazy(visit, *table_file_);
  const auto& table = lazy.get();
  for (std::size_t i = 0; table && i < table->count(Field::xgmi_link_status); ++i) {
    const auto state = table->bits(Field::xgmi_link_status, i);
    if (state && *state <= 1) gpu::add_to(*state == 1 ? health.links_up : health.links_down, 1);
  }
}

}  // namespace keel::amd
