// Configuration space, before and after its serial numbers are blanked.
#include "pci/config_space.hpp"

#include "target.hpp"

void fuzz(std::string_view bytes) {
  std::string blanked(bytes);
  keel::pci::blank_serial_numbers(blanked);
  require(keel::pci::decode_config(blanked).id == keel::pci::decode_config(bytes).id);
}
