// Configuration space, before and after its serial numbers are blanked.
#include "pci/config_space.hpp"

#include <cstdint>
#include <cstdlib>

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  std::string bytes(reinterpret_cast<const char*>(data), size);
  const auto id = keel::pci::decode_config(bytes).id;
  keel::pci::blank_serial_numbers(bytes);
  if (keel::pci::decode_config(bytes).id != id) std::abort();
  return 0;
}
