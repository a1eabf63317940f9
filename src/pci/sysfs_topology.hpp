#pragma once

#include <memory>
#include <vector>

#include "base/deadline.hpp"
#include "pci/sysfs_device.hpp"
#include "pci/topology.hpp"

namespace keel::pci {

// These devices and the bridges above them. One that sleeps gives only what the kernel remembers of it, and
// one that hangs only its place.
Topology read_topology(const std::shared_ptr<host::Host>& host, const std::vector<SysfsDevice>& devices,
                       Deadline deadline);

}  // namespace keel::pci
