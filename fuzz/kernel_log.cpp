// The text of dmesg and journalctl. It never has a GPU start quietly that it cannot name.
#include "pci/kernel_log.hpp"

#include "target.hpp"

void fuzz(std::string_view bytes) {
  for (const keel::pci::LoggedGpu& gpu : keel::pci::read_kernel_log(keel::text::lines_of(bytes)).gpus) {
    require(gpu.address || !gpu.started_quietly);
  }
}
