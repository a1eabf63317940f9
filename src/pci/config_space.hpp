// A device's configuration space: 64 bytes without root, else 256 or 4096.
#pragma once

#include <string>
#include <string_view>

#include "pci/topology.hpp"

namespace keel::pci {

// All that the bytes hold, however few they are. The address is left to the caller.
Device decode_config(std::string_view bytes);

// Zeroes the Device Serial Number, and the window through which vital product data is read.
void blank_serial_numbers(std::string& bytes);

}  // namespace keel::pci
