// The text of lspci and setpci. No path through what it describes is a ring.
#include "pci/lspci.hpp"

#include <cstdint>
#include <cstdlib>

#include "pci/walk.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  const keel::pci::LspciText text = keel::pci::read_lspci(keel::text::lines_of(bytes));
  for (const auto& [address, device] : text.topology.devices()) {
    if (walk(text.topology, device).hops.size() >= text.topology.devices().size()) std::abort();
  }
  return 0;
}
