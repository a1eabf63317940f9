#include "pci/id_database.hpp"

#include <algorithm>

#include "base/strings.hpp"

namespace keel::pci {
namespace {

std::optional<std::string_view> entry_in_pci_ids(std::string_view database, PciId id) {
  const std::string vendor = formatted("{:04x}  ", id.vendor);
  const std::string device = formatted("\t{:04x}  ", id.device);
  for (bool inside = false; !database.empty();) {
    const std::string_view line = take_until(database, '\n');
    if (inside && line.starts_with(device)) return trim(line.substr(device.size()));
    if (!line.empty() && line[0] != '\t' && line[0] != '#') inside = line.starts_with(vendor);
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> name_in_pci_ids(std::string_view database, PciId id) {
  auto name = entry_in_pci_ids(database, id);
  if (!name || name->empty()) return std::nullopt;
  if (const std::size_t open = name->find('['); open != std::string_view::npos && name->ends_with(']')) {
    name = name->substr(open + 1, name->size() - open - 2);
  }
  return std::string(*name);
}

std::optional<std::string> name_in_amdgpu_ids(std::string_view database, std::uint16_t device,
                                              std::uint8_t revision) {
  while (!database.empty()) {
    std::string_view line = take_until(database, '\n');
    if (parse_hex(take_until(line, ',')) == device && parse_hex(take_until(line, ',')) == revision) {
      return std::string(trim(line));
    }
  }
  return std::nullopt;
}

std::optional<std::string> name_from_pci_ids(host::Host& host, PciId id) {
  for (const std::string_view path : pci_ids_paths) {
    if (const auto database = host.read(path)) return name_in_pci_ids(*database, id);
  }
  return std::nullopt;
}

std::string pci_ids_excerpt(std::string_view database, const std::vector<PciId>& ids) {
  std::string excerpt;
  for (const PciId id : ids) {
    if (const auto name = entry_in_pci_ids(database, id)) {
      excerpt += formatted("{:04x}  -\n\t{:04x}  {}\n", id.vendor, id.device, *name);
    }
  }
  return excerpt;
}

std::string amdgpu_ids_excerpt(std::string_view database, const std::vector<PciId>& ids) {
  std::string excerpt;
  for (const std::string_view line : split(database, '\n')) {
    const auto device = parse_hex(line.substr(0, line.find(',')));
    if (std::ranges::any_of(ids, [&](PciId id) { return device == id.device; })) excerpt.append(line) += '\n';
  }
  return excerpt;
}

}  // namespace keel::pci
