#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace keel {

// The one description of each metric: every output, the C interface and docs/metrics.md come from it.
// The position of a row is its number in the C interface, so new rows go at the end.
// clang-format off
#define KEEL_METRICS(ROW) \
  ROW(power, POWER, "W", "Power draw, the least smoothed figure that the GPU offers") \
  ROW(power_cap, POWER_CAP, "W", "Power limit in force") \
  ROW(energy, ENERGY, "J", "The hardware's energy counter; only differences mean something") \
  ROW(temperature_edge, TEMPERATURE_EDGE, "C", "GPU temperature: AMD's edge sensor, NVIDIA's core sensor") \
  ROW(temperature_hotspot, TEMPERATURE_HOTSPOT, "C", "Hottest point of the die (junction)") \
  ROW(temperature_memory, TEMPERATURE_MEMORY, "C", "Memory temperature") \
  ROW(busy, BUSY, "%", "Share of time in which the GPU ran work") \
  ROW(memory_total, MEMORY_TOTAL, "B", "Size of the GPU's own memory; on an APU, the carve-out") \
  ROW(memory_used, MEMORY_USED, "B", "GPU memory in use") \
  ROW(clock_gfx, CLOCK_GFX, "Hz", "Shader clock; with several dies, their mean") \
  ROW(clock_memory, CLOCK_MEMORY, "Hz", "Memory clock") \
  ROW(power_average, POWER_AVERAGE, "W", "Power draw as averaged by the firmware") \
  ROW(power_gfx, POWER_GFX, "W", "Power of an APU's graphics rail alone") \
  ROW(power_cap_default, POWER_CAP_DEFAULT, "W", "Power limit that the board starts with") \
  ROW(power_cap_min, POWER_CAP_MIN, "W", "Lowest power limit that can be set") \
  ROW(power_cap_max, POWER_CAP_MAX, "W", "Highest power limit that can be set") \
  ROW(temperature_soc, TEMPERATURE_SOC, "C", "Temperature of an APU's system-on-chip part") \
  ROW(temperature_vr_gfx, TEMPERATURE_VR_GFX, "C", "Temperature of the graphics voltage regulator") \
  ROW(temperature_vr_soc, TEMPERATURE_VR_SOC, "C", "Temperature of the SoC voltage regulator") \
  ROW(temperature_vr_memory, TEMPERATURE_VR_MEMORY, "C", "Temperature of the memory voltage regulator") \
  ROW(busy_memory, BUSY_MEMORY, "%", "Share of time in which memory was read or written") \
  ROW(memory_reserved, MEMORY_RESERVED, "B", "GPU memory that NVIDIA's driver keeps, beside memory_used") \
  ROW(memory_visible_total, MEMORY_VISIBLE_TOTAL, "B", "GPU memory that the CPU can address") \
  ROW(memory_visible_used, MEMORY_VISIBLE_USED, "B", "CPU-addressable GPU memory in use") \
  ROW(memory_shared_total, MEMORY_SHARED_TOTAL, "B", "System memory that the GPU may use (GTT)") \
  ROW(memory_shared_used, MEMORY_SHARED_USED, "B", "System memory that the GPU is using") \
  ROW(clock_soc, CLOCK_SOC, "Hz", "System-on-chip clock") \
  ROW(clock_video, CLOCK_VIDEO, "Hz", "Video engine clock") \
  ROW(voltage_gfx, VOLTAGE_GFX, "V", "Graphics voltage") \
  ROW(voltage_soc, VOLTAGE_SOC, "V", "System-on-chip voltage") \
  ROW(voltage_memory, VOLTAGE_MEMORY, "V", "Memory voltage") \
  ROW(fan_speed, FAN_SPEED, "RPM", "Measured speed of the first fan") \
  ROW(fan_duty, FAN_DUTY, "%", "How hard the first fan is being driven") \
  ROW(throttle_power, THROTTLE_POWER, "", "1 while a power or current limit holds the clocks down, else 0") \
  ROW(throttle_thermal, THROTTLE_THERMAL, "", "1 while a temperature limit holds the clocks down, else 0")
// clang-format on

enum class Metric : std::uint8_t {
#define KEEL_ROW(name, c_name, unit, description) name,
  KEEL_METRICS(KEEL_ROW)
#undef KEEL_ROW
};

struct MetricInfo {
  Metric metric;
  std::string_view name, unit, description;  // Literals, so data() is a C string.
};

inline constexpr std::array metric_table{
#define KEEL_ROW(name, c_name, unit, description) MetricInfo{Metric::name, #name, unit, description},
    KEEL_METRICS(KEEL_ROW)
#undef KEEL_ROW
};

inline constexpr auto all_metrics = [] {
  std::array<Metric, metric_table.size()> metrics{};
  for (std::size_t i = 0; i < metrics.size(); ++i) metrics[i] = metric_table[i].metric;
  return metrics;
}();

constexpr const MetricInfo& about(Metric metric) { return metric_table[static_cast<std::size_t>(metric)]; }

constexpr std::optional<Metric> find_metric(std::string_view name) {
  for (const MetricInfo& row : metric_table) {
    if (row.name == name) return row.metric;
  }
  return std::nullopt;
}

}  // namespace keel
