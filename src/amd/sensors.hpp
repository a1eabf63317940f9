#pragma once

#include <memory>
#include <vector>

#include "amd/chip.hpp"
#include "amd/metrics_table.hpp"
#include "gpu/backend.hpp"
#include "gpu/hwmon.hpp"

namespace keel::amd {

// The readings of one AMD GPU: from gpu_metrics where it has them, else from plain sysfs files and hwmon.
class Sensors {
 public:
  Sensors(host::Host& host, const pci::SysfsDevice& device, const Chip& chip);

  void read(gpu::Visit& visit, std::span<const Metric> metrics, std::span<Reading> readings);
  gpu::Clocks clocks(gpu::Visit& visit);
  void count_links(gpu::Visit& visit, gpu::Health& health);

 private:
  class LazyTable;

  Reading read_one(gpu::Visit& visit, LazyTable& lazy, Metric metric);
  Reading from_files(gpu::Visit& visit, Metric metric);

  Chip chip_;
  std::unique_ptr<host::File> table_file_;
  std::vector<std::unique_ptr<host::File>> plain_files_;
  gpu::Hwmon hwmon_;
};

}  // namespace keel::amd
