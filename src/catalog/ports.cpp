#include "catalog/ports.hpp"

#include <algorithm>

#include "catalog/embedded.hpp"
#include "catalog/tsv.hpp"

namespace keel::catalog {
namespace {

std::vector<Port> read_port_tables() {
  std::vector<Port> ports;
  for (const bool root : {true, false}) {
    for (Rows rows(root ? root_ports() : switch_ports()); rows.next();) {
      const Samples samples{parse_unsigned(rows["machines"]).value_or(0),
                            parse_unsigned(rows[root ? "complete_32_64" : "routing"]).value_or(0)};
      const std::string_view name = rows["name"].ends_with("(unnamed)") ? "" : rows["name"];
      ports.push_back({rows["vendor_device"], name, rows["role"], root, samples});
    }
  }
  return ports;
}

// The root ports' names begin with their vendor, and lspci's may.
bool same_port_name(const Port& port, std::string_view name) {
  std::string_view listed = port.name;
  if (port.root) take_word(listed);
  listed = trim(listed);
  return !listed.empty() && (name == listed || (!port.id.starts_with("1022") && name.ends_with(listed)));
}

}  // namespace

const std::vector<Port>& all_ports() {
  static const std::vector<Port> ports = read_port_tables();
  return ports;
}

std::optional<Port> find_port(std::optional<PciId> id, std::string_view name) {
  const std::vector<Port>& ports = all_ports();
  auto found = id ? std::ranges::find(ports, id->text(), &Port::id) : ports.end();
  if (found == ports.end() && !name.empty()) {
    found = std::ranges::find_if(ports, [&](const Port& port) {
      return (!id || port.id.ends_with('?')) && same_port_name(port, name);
    });
  }
  return found == ports.end() ? std::nullopt : std::optional(*found);
}

Samples intel_chipset_samples() {
  Samples sum;
  for (const Port& port : all_ports()) {
    if (port.root && port.role == "chipset" && port.id.starts_with("8086")) sum.add(port.samples);
  }
  return sum;
}

}  // namespace keel::catalog
