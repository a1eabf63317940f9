#include "pci/lspci_fields.hpp"

#include <array>

#include "pci/scan.hpp"

namespace keel::pci {
namespace {

constexpr std::size_t longest_description = 300;

std::optional<Role> role_of_class_name(std::string_view name) {
  if (name.starts_with("PCI bridge") || name.starts_with("Semi-transparent PCI")) return Role::bridge;
  if (name.starts_with("Host bridge")) return Role::host_bridge;
  for (const std::string_view gpu :
       {"VGA compatible controller", "3D controller", "Display controller", "Processing accelerators"}) {
    if (name.starts_with(gpu)) return Role::gpu;
  }
  // "0300" with -n, and "Class 0300" without a name.
  take(name, "Class ");
  if (name.starts_with('[')) name = name.substr(1, 4);
  const auto code = name.size() == 4 ? parse_hex(name) : std::nullopt;
  return code ? std::optional(role_of_class(static_cast<std::uint16_t>(*code))) : std::nullopt;
}

struct VendorName {
  std::string_view name;
  std::uint16_t id;
};

// As pci.ids has spelled them over the years; the longer spellings first.
constexpr auto vendor_names = std::to_array<VendorName>({
    {"Advanced Micro Devices, Inc. [AMD/ATI]", amd_vendor_id},
    {"Advanced Micro Devices [AMD] nee ATI", amd_vendor_id},
    {"ATI Technologies Inc", amd_vendor_id},
    {"[AMD/ATI]", amd_vendor_id},
    {"Advanced Micro Devices, Inc. [AMD]", amd_cpu_vendor_id},
    {"Advanced Micro Devices [AMD]", amd_cpu_vendor_id},
    {"NVIDIA Corporation", nvidia_vendor_id},
    {"nVidia Corporation", nvidia_vendor_id},
    {"Intel Corporation", intel_vendor_id},
    {"VMware", 0x15ad},
});

// Cuts "[1002:744c]" off the end, or gives the "1002:744c" that stands for a name.
std::optional<PciId> take_id(std::string_view& text) {
  for (std::size_t at = text.find(':'); at != std::string_view::npos; at = text.find(':', at + 1)) {
    const auto id = at >= 4 ? PciId::parse(text.substr(at - 4, 9)) : std::nullopt;
    if (!id) continue;
    text = text.substr(0, at - 4);
    text = trim(text.substr(0, text.size() - (text.ends_with('[') ? 1 : 0)));
    return id;
  }
  return std::nullopt;
}

Flag take_flag(std::string_view& text, std::string_view name) {
  std::string_view rest = text;
  take(rest, ",");
  if (!take(rest, name) || (!rest.starts_with('+') && !rest.starts_with('-'))) return std::nullopt;
  text = rest.substr(1);
  return rest[0] == '+';
}

// "Capabilities: [40] Express (v2) Root Port", where only -vv prints the version.
void read_express_line(Registers& registers, std::string_view squeezed) {
  static constexpr auto types = std::to_array<std::pair<std::string_view, PortType>>({
      {"Endpoint", PortType::endpoint},
      {"LegacyEndpoint", PortType::endpoint},
      {"RootComplexIntegrated", PortType::endpoint},
      {"RootPort", PortType::root},
      {"UpstreamPort", PortType::upstream},
      {"DownstreamPort", PortType::downstream},
      {"PCI", PortType::other_bridge},
  });
  std::string_view rest = after(squeezed, "]Express");
  if (take(rest, "(v1)")) {
    registers.set_device_capabilities_2(0);
    registers.set_device_control_2(0);
  } else if (take(rest, "(v")) {
    rest = after(rest.substr(0, 40), ")");
  }
  for (const auto& [name, type] : types) {
    if (rest.starts_with(name)) registers.type = type;
  }
}

void read_atomics(Registers& registers, std::string_view squeezed) {
  if (std::string_view rest = after(squeezed, "AtomicOpsCap:"); !rest.empty()) {
    registers.routes = take_flag(rest, "Routing");
    registers.completes_32 = take_flag(rest, "32bit");
    registers.completes_64 = take_flag(rest, "64bit");
  }
  if (std::string_view rest = after(squeezed, "AtomicOpsCtl:"); !rest.empty()) {
    registers.requester = take_flag(rest, "ReqEn");
    registers.egress_blocked = take_flag(rest, "EgressBlck");
    // Only for a root port does lspci print both.
    if (!registers.type && registers.requester && registers.egress_blocked) registers.type = PortType::root;
  }
}

LinkState read_link(std::string_view squeezed, std::string_view key) {
  const std::string_view line = after(squeezed, key).substr(0, 60);
  std::string_view width = after(line, "Widthx");
  return {generation_of_speed(after(line, "Speed")), lanes(take_decimal(width))};
}

// "256M" or "8GB".
std::optional<std::uint64_t> take_size(std::string_view& text) {
  const auto number = take_decimal(text);
  const std::size_t unit = text.empty() ? std::string_view::npos : std::string_view("KMGT").find(text[0]);
  if (!number || *number > 0xfffff || unit == std::string_view::npos) return std::nullopt;
  text.remove_prefix(1);
  if (!text.starts_with("BAR")) take(text, "B");
  return *number << (10 * (unit + 1));
}

void read_bars(Registers& registers, std::string_view squeezed) {
  constexpr std::string_view region = ",prefetchable)";
  const std::string_view regions = squeezed.substr(0, squeezed.find("Capabilities:"));
  for (std::string_view rest = after(regions, region); !rest.empty(); rest = after(rest, region)) {
    std::string_view size = after(rest.substr(0, 36), "[size=");
    registers.bar_bytes = std::max(registers.bar_bytes, take_size(size));
  }
  std::string_view entries = after(squeezed, "]PhysicalResizableBAR");
  if (!entries.empty() || contains_any(squeezed, {"]ResizableBAR", "]PhysicalResizableBAR"})) {
    registers.resizable_bar = true;
  }
  entries = entries.substr(0, entries.find("Capabilities:"));
  while (!(entries = after(entries, "currentsize:")).empty()) {
    const auto current = take_size(entries);
    take(entries, ",supported:");
    for (auto size = take_size(entries); size; size = take_size(entries)) {
      if (size <= registers.bar_max_bytes) continue;
      registers.bar_max_bytes = size;
      if (current) registers.bar_bytes = current;
    }
  }
}

void read_access_control(Registers& registers, std::string_view squeezed) {
  const std::string_view control = after(squeezed, "ACSCtl:").substr(0, 90);
  if (contains(control, "ReqRedir")) {
    registers.redirects = contains_any(control, {"ReqRedir+", "CmpltRedir+", "EgressCtrl+"});
  }
}

// A capability's absence means something only if nothing was cut or filtered out.
void read_absences(Registers& registers, std::string_view squeezed) {
  const bool whole = contains_any(squeezed, {"Control:I/O", "Flags:"}) &&
                     contains(squeezed, "Capabilities:[") &&
                     contains_any(squeezed, {"Kerneldriver", "Kernelmodules"}) && !contains(squeezed, "...");
  if (!registers.type && !registers.has_atomics_bits() && (whole || contains(squeezed, "Status:Cap-"))) {
    registers.type = PortType::conventional;
  }
  if (whole && contains(squeezed, "Capabilities:[100")) {
    if (!contains(squeezed, "AccessControlServices")) registers.redirects = false;
    // lspci before 3.6 knows it only by its number.
    if (!registers.resizable_bar) registers.resizable_bar = contains(squeezed, "]#15");
  }
}

}  // namespace

std::optional<Heading> heading_in(std::string_view line) {
  std::string_view rest = line.substr(0, 4 * longest_description);
  const char* const end = rest.data() + rest.size();
  if (!take_through_address(rest)) return std::nullopt;
  const std::string_view before(line.data(), static_cast<std::size_t>(rest.data() - line.data()));
  const std::size_t start = before.find_last_not_of("0123456789abcdefABCDEF:.") + 1;
  if (rest.starts_with('/')) take_run(rest, "0123456789abcdefABCDEF:./");
  const std::string_view place(line.data() + start, rest.data());
  if (take_run(rest, " \t").empty()) return std::nullopt;

  const std::size_t colon = rest.substr(0, 60).find(':');
  const std::string_view class_name = rest.substr(0, colon);
  const auto role = role_of_class_name(class_name);
  const std::string_view description =
      colon == std::string_view::npos ? "" : trim(std::string_view(rest.data() + colon + 1, end));
  if (role && (start == 0 || !description.empty())) return Heading{place, *role, description};
  const bool capital = !class_name.empty() && class_name[0] >= 'A' && class_name[0] <= 'Z';
  if (start != 0 || !capital || description.empty() || contains_any(class_name, {"Atomic", "Dev", "Lnk"})) {
    return std::nullopt;
  }
  return Heading{place, Role::other, description};
}

void read_description(Device& device, std::string_view description) {
  std::string flowing;
  description = description.substr(0, longest_description);
  for (std::string_view word = take_word(description); !word.empty(); word = take_word(description)) {
    flowing.append(flowing.empty() ? "" : " ").append(word);
  }
  std::string_view revision = after(flowing, "(rev ");
  device.revision = take_hex_byte(revision);
  std::string_view name = flowing;
  name = trim(name.substr(0, std::min(name.find("(rev "), name.find("(prog-if"))));
  if (const auto id = take_id(name)) device.set_id(*id);
  for (const VendorName& vendor : vendor_names) {
    if (!take(name, vendor.name)) continue;
    if (!device.vendor) device.vendor = vendor.id;
    break;
  }
  name = trim(name);
  // For a device that pci.ids lacks.
  if (name.starts_with("Device") || name.starts_with("Unknown device")) {
    const std::string_view digits = after(name, "evice ");
    const auto model = digits.size() == 4 ? parse_hex(digits) : std::nullopt;
    if (model && device.vendor) device.set_id({*device.vendor, static_cast<std::uint16_t>(*model)});
    if (device.id) name = {};
  }
  device.name = name;
}

Device read_fields(std::string_view squeezed) {
  Device device;
  Registers& registers = device.registers;
  std::string_view secondary = after(squeezed, ",secondary=");
  std::string_view subordinate = after(squeezed, ",subordinate=");
  device.secondary = take_hex_byte(secondary);
  device.subordinate = take_hex_byte(subordinate);
  if (contains(squeezed, "driverinuse:amdgpu")) device.driver = "amdgpu";
  if (contains(squeezed, "driverinuse:vfio-pci")) device.driver = "vfio-pci";

  read_express_line(registers, squeezed);
  read_atomics(registers, squeezed);
  registers.link_max = read_link(squeezed, "LnkCap:");
  registers.link = read_link(squeezed, "LnkSta:");
  read_bars(registers, squeezed);
  read_access_control(registers, squeezed);
  read_absences(registers, squeezed);

  if (contains(squeezed, "<accessdenied>")) device.access = Access::denied;
  if (registers.type || contains(squeezed, "DevCap2:")) device.access = Access::fields_not_printed;
  if (registers.has_atomics_bits()) device.access = Access::read;
  return device;
}

}  // namespace keel::pci
