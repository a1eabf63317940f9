#pragma once

#include <memory>
#include <string>
#include <vector>

#include "gpu/visit.hpp"

namespace keel::gpu {

// A GPU's hwmon folder, as amdgpu, radeon and nouveau fill it.
class Hwmon {
 public:
  Hwmon(host::Host& host, std::string device_path);

  Reading read(Visit& visit, Metric metric);

 private:
  struct Files {
    std::unique_ptr<host::File> value, label;
  };

  bool find_folder();
  Reading read_from_folder(Visit& visit, Metric metric);

  host::Host& host_;
  std::string device_path_, folder_;
  std::vector<Files> files_;  // One for each row of the table of sensors.
};

}  // namespace keel::gpu
