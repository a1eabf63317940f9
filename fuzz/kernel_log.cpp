// The text of dmesg and journalctl. It never has a GPU start quietly that it cannot name.
#include "pci/kernel_log.hpp"

#include <cstdint>
#include <cstdlib>

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  for (const keel::pci::LoggedGpu& gpu : keel::pci::read_kernel_log(keel::text::lines_of(bytes)).gpus) {
    if (gpu.started_quietly && !gpu.address) std::abort();
  }
  return 0;
}
