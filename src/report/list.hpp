#pragma once

#include <array>

#include "report/common.hpp"

namespace keel::report {

// For each chosen GPU, a reading for each metric.
struct Sample {
  machine::Selection gpus;
  std::vector<Metric> metrics;
  std::vector<std::vector<Reading>> readings;
  double time = 0;  // Seconds since 1970.
};

Sample take_sample(const machine::Machine& machine, const machine::Selection& gpus,
                   std::span<const Metric> metrics);

// The reason that all of a GPU's readings share, if none has a value.
std::optional<Why> common_reason(std::span<const Reading> readings);

// What list_text shows, in the order that it needs.
inline constexpr std::array listed_metrics{
    Metric::power,        Metric::temperature_edge, Metric::temperature_hotspot,
    Metric::memory_total, Metric::memory_used,      Metric::busy};

std::string list_text(const machine::Machine& machine, const Sample& sample, bool colour);
std::string list_json(const machine::Machine& machine, const Sample& sample,
                      const std::vector<std::string>& notes);

}  // namespace keel::report
