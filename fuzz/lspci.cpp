// The text of lspci and setpci. No path through what it describes is a ring.
#include "pci/lspci.hpp"

#include "pci/walk.hpp"
#include "target.hpp"

void fuzz(std::string_view bytes) {
  const keel::pci::LspciText text = keel::pci::read_lspci(keel::text::lines_of(bytes));
  for (const auto& [address, device] : text.topology.devices()) {
    require(walk(text.topology, device).hops.size() < text.topology.devices().size());
  }
}
