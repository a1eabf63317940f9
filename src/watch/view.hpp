// A machine at one moment, as a live screen or a scrape shows it.
#pragma once

#include "doctor/finding.hpp"
#include "energy/running_total.hpp"
#include "machine/machine.hpp"

namespace keel::watch {

// The reason for absent readings that only a watch has.
inline constexpr Term resting_reason{"resting",
                                     "the GPU is idle, and is not read so that it can fall asleep"};

struct GpuView {
  std::size_t index = 0;
  std::size_t number = 0;  // Its index at the start. It stays while other GPUs come and go.
  bool resting = false;
  std::vector<Reading> readings;  // For all_metrics. Those of a resting GPU say "asleep".
  std::optional<energy::RunningTotal::State> energy;

  const Reading& operator[](Metric metric) const { return readings[static_cast<std::size_t>(metric)]; }
  // Why this reading is absent.
  const Term& reason(Metric metric) const {
    return resting ? resting_reason : about((*this)[metric] ? Why::unsupported : (*this)[metric].why());
  }
};

struct Checkup {
  struct Finding {
    std::string_view id;
    doctor::Severity severity = doctor::Severity::fault;
    auto operator<=>(const Finding&) const = default;
  };
  std::vector<Finding> findings;  // With their consequences, each once, and the likeliest fault first.
  double time = 0;                // Seconds since 1970.
};

struct View {
  machine::Machine machine;
  std::vector<GpuView> gpus;
  std::optional<Checkup> checkup;
  std::vector<std::string> notes;  // Why there is no GPU.
  double time = 0;                 // Seconds since 1970.
  double seconds = 0;              // Since the watch began.

  // The GPUs that can be asked more without harm or delay.
  machine::Selection answering() const {
    machine::Selection chosen;
    for (const GpuView& gpu : gpus) {
      if (!gpu.resting && !gpu[Metric::power].lacks(Why::timed_out)) chosen.push_back(gpu.index);
    }
    return chosen;
  }
};

}  // namespace keel::watch
