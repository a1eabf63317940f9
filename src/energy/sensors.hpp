// What a meter reads.
#pragma once

#include <functional>

#include "energy/history.hpp"
#include "machine/machine.hpp"

namespace keel::energy {

struct SensorInfo {
  std::optional<std::size_t> gpu;  // Nothing for a CPU package.
  std::string name, pci_address;   // The address is empty if there is none.
  std::optional<std::string> uuid;
  Traits traits;
  bool includes_cpu = false, both_dies = false, may_wrap = false;
};

struct Sensor {
  SensorInfo info;
  std::function<Sample()> read;  // Leaves the times to the caller, and may block.
};

// Leaves the times to the caller.
Sample sample_from(const Reading& energy, const Reading& power);

Traits traits_of(const gpu::Identity& gpu, const Reading& power, const Reading& cap);

std::vector<Sensor> gpu_sensors(const machine::Machine& machine, const machine::Selection& gpus);

// The CPU packages whose RAPL counter can be read. Since Linux 5.10 that takes root, unless it was granted.
std::vector<Sensor> cpu_sensors(const std::shared_ptr<host::Host>& host);

}  // namespace keel::energy
