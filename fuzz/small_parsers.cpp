// The parsers of short texts.
#include "base/strings.hpp"
#include "catalog/products.hpp"
#include "gpu/fdinfo.hpp"
#include "pci/id_database.hpp"
#include "target.hpp"
#include "text/hex_dump.hpp"
#include "text/printable.hpp"

void fuzz(std::string_view bytes) {
  using namespace keel;
  gpu::parse_fdinfo(bytes);
  text::meanings_of_dump(bytes);
  catalog::device_called(bytes.substr(0, 64));
  pci::name_in_amdgpu_ids(bytes, 0x744c, 0xcc);
  const PciId id{amd_vendor_id, 0x744c};
  require(pci::name_in_pci_ids(pci::pci_ids_excerpt(bytes, {id}), id) == pci::name_in_pci_ids(bytes, id));
  if (const auto address = PciAddress::parse(bytes)) require(PciAddress::parse(address->text()) == address);
  const std::string shown = text::printable(bytes);
  require(text::printable(shown) == shown);
}
