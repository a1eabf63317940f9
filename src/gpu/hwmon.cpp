#include "gpu/hwmon.hpp"

#include <array>
#include <utility>

#include "base/strings.hpp"
#include "gpu/plausible.hpp"

namespace keel::gpu {
namespace {

struct HwmonSensor {
  Metric metric;
  const char* source;  // "hwmon/" and the file's name.
  double per_unit;
  std::string_view label = {};  // What the file's label must say, if it has one.
  bool fits_unlabelled = true;
};

// Rows are tried in order. Channel numbers are not promised (MI300 has no edge sensor), so labels decide.
constexpr auto hwmon_sensors = std::to_array<HwmonSensor>({
    {Metric::power, "hwmon/power1_input", 1e6},
    {Metric::power, "hwmon/power1_average", 1e6},
    {Metric::power_average, "hwmon/power1_average", 1e6},
    {Metric::power_cap, "hwmon/power1_cap", 1e6},
    {Metric::power_cap_default, "hwmon/power1_cap_default", 1e6},
    {Metric::power_cap_min, "hwmon/power1_cap_min", 1e6},
    {Metric::power_cap_max, "hwmon/power1_cap_max", 1e6},
    {Metric::temperature_edge, "hwmon/temp1_input", 1e3, "edge"},
    {Metric::temperature_edge, "hwmon/temp2_input", 1e3, "edge", false},
    {Metric::temperature_edge, "hwmon/temp3_input", 1e3, "edge", false},
    {Metric::temperature_hotspot, "hwmon/temp2_input", 1e3, "junction", false},
    {Metric::temperature_hotspot, "hwmon/temp1_input", 1e3, "junction", false},
    {Metric::temperature_hotspot, "hwmon/temp3_input", 1e3, "junction", false},
    {Metric::temperature_memory, "hwmon/temp3_input", 1e3, "mem", false},
    {Metric::temperature_memory, "hwmon/temp2_input", 1e3, "mem", false},
    {Metric::temperature_memory, "hwmon/temp1_input", 1e3, "mem", false},
    {Metric::clock_gfx, "hwmon/freq1_input", 1, "sclk"},
    {Metric::clock_memory, "hwmon/freq2_input", 1, "mclk", false},
    {Metric::voltage_gfx, "hwmon/in0_input", 1e3},
    {Metric::voltage_soc, "hwmon/in1_input", 1e3, "vddnb", false},
    {Metric::fan_speed, "hwmon/fan1_input", 1},
    {Metric::fan_duty, "hwmon/pwm1", 2.55},
});

// The driver passes the firmware's "none" on, sometimes after scaling it.
bool is_all_ones(std::int64_t raw, const HwmonSensor& sensor) {
  const auto whole = static_cast<std::int64_t>(static_cast<double>(raw) / sensor.per_unit);
  const bool unscaled = raw == 0xffff && sensor.per_unit != 1e6 && about(sensor.metric).unit != "C";
  // amdgpu works out microwatts in 32 bits, so 65535 W arrives as 1110.49056 W.
  const bool overflowed = sensor.per_unit == 1e6 && raw == 65535'000'000 % (std::int64_t{1} << 32);
  return unscaled || overflowed || raw == -1 || whole == 0xffff || raw == 0xffffffff;
}

}  // namespace

Hwmon::Hwmon(host::Host& host, std::string device_path) : host_(host), device_path_(std::move(device_path)) {
  find_folder();
}

bool Hwmon::find_folder() {
  folder_.clear();
  files_.clear();
  for (const host::Entry& entry : host_.entries(device_path_ + "/hwmon")) {
    if (entry.name.starts_with("hwmon")) folder_ = device_path_ + "/hwmon/" + entry.name;
  }
  if (folder_.empty()) return false;
  for (const HwmonSensor& sensor : hwmon_sensors) {
    const std::string_view name = last_component(sensor.source);
    Files& files = files_.emplace_back();
    files.value = host_.file(concatenated({folder_, "/", name}));
    if (!sensor.label.empty()) {
      files.label = host_.file(concatenated({folder_, "/", name.substr(0, name.find('_')), "_label"}));
    }
  }
  return true;
}

Reading Hwmon::read_from_folder(Visit& visit, Metric metric) {
  Reading reading;
  for (std::size_t i = 0; i < files_.size(); ++i) {
    const HwmonSensor& sensor = hwmon_sensors[i];
    if (sensor.metric != metric) continue;
    reading = or_else(reading, [&]() -> Reading {
      if (files_[i].label) {
        std::array<char, 32> buffer;
        const auto label = visit.bytes(*files_[i].label, buffer);
        if (!label && (label.error() != Why::unsupported || !sensor.fits_unlabelled)) return label.error();
        if (label && trim(*label) != sensor.label) return Why::unsupported;
      }
      const auto raw = visit.number(*files_[i].value);
      if (!raw) return raw.error();
      if (is_all_ones(*raw, sensor)) return Why::unsupported;
      return plausible(metric, {static_cast<double>(*raw) / sensor.per_unit, sensor.source});
    });
  }
  return reading;
}

Reading Hwmon::read(Visit& visit, Metric metric) {
  if (std::ranges::find(hwmon_sensors, metric, &HwmonSensor::metric) == hwmon_sensors.end()) return {};
  const Reading reading = read_from_folder(visit, metric);
  // The folder gets a new number when the driver is loaded again.
  const bool moved = reading.lacks(Why::unsupported) && (folder_.empty() || !host_.exists(folder_));
  return moved && find_folder() ? read_from_folder(visit, metric) : reading;
}

}  // namespace keel::gpu
