#include "pci/lspci.hpp"

#include <deque>
#include <utility>

#include "pci/config_space.hpp"
#include "pci/lspci_fields.hpp"
#include "pci/lspci_tree.hpp"
#include "pci/scan.hpp"

namespace keel::pci {
namespace {

constexpr std::size_t most_fragments = 1024;
constexpr std::size_t most_setpci_registers = 64;

// "40: 10 80 42 01 ...": the offset, and the bytes.
std::optional<std::pair<std::size_t, std::string>> hex_row_in(std::string_view line) {
  const std::string_view offset = take_run(line, hex_letters);
  if (offset.size() < 2 || offset.size() > 3 || !offset.ends_with('0') || !take(line, ":")) {
    return std::nullopt;
  }
  std::string bytes;
  while (bytes.size() < 16 && !take_run(line, " \t").empty()) {
    const auto byte = take_hex_byte(line);
    if (!byte) return std::nullopt;
    bytes += static_cast<char>(*byte);
  }
  if (bytes.size() != 16) return std::nullopt;
  return std::pair{static_cast<std::size_t>(parse_hex(offset).value_or(0)), bytes};
}

bool looks_like_field(std::string_view line) {
  for (const std::string_view start :
       {"Memory ", "Region ", "I/O ", "Expansion ROM", "Prefetchable ", "BAR ", "Kernel driver",
        "Kernel modules", "NUMA ", "Physical Slot", "IOMMU ", "...", "[..."}) {
    if (line.starts_with(start)) return true;
  }
  if (contains_any(line, {"AtomicOpsC", "Capabilities:"})) return true;
  std::string_view word = take_word(line);
  if (word.ends_with(':')) return !line.empty();
  for (; !word.empty(); word = take_word(line)) {
    if (word.size() > 3 && (word.ends_with('+') || word.ends_with('-'))) return true;
  }
  return false;
}

bool looks_like_log(std::string_view line) {
  return contains_any(line,
                      {"[drm]", "amdgpu:", "amdgpu 0", "kfd kfd", " kernel: ", "pci 0000:", "pcieport 0"});
}

// The device that -s picks. lspci also takes "1:0.0", and "03:00" for all functions.
std::optional<PciAddress> selected_by(std::string_view arguments) {
  for (std::string_view word = take_word(arguments); !word.empty() && word != "|";
       word = take_word(arguments)) {
    const std::size_t s = word.find('s');
    if (!word.starts_with('-') || word.starts_with("--") || s == std::string_view::npos) continue;
    std::string_view slot = s + 1 < word.size() ? word.substr(s + 1) : take_word(arguments);
    if (const auto address = first_address(slot)) return address;
    const auto bus = parse_hex(take_until(slot, ':'));
    const auto device = parse_hex(take_until(slot, '.'));
    const auto function = slot.empty() ? 0 : parse_hex(slot);
    if (!bus || !device || !function) return std::nullopt;
    return PciAddress::parse(formatted("{:02x}:{:02x}.{}", *bus, *device, *function));
  }
  return std::nullopt;
}

class LspciReader {
 public:
  explicit LspciReader(std::span<const text::PastedLine> lines) : lines_(lines) {}

  LspciText read() {
    for (; at_ < lines_.size() && found_.topology.devices().size() <= most_devices; ++at_) {
      if (!lines_[at_].text.empty()) read_line(lines_[at_]);
      after_blank_ = lines_[at_].text.empty();
    }
    end_block();
    found_.assumed_root_bus = tree_.assumed_root();
    return std::move(found_);
  }

 private:
  // The lines about one device.
  struct Block {
    std::optional<Device> heading;
    bool in_list = false;  // Its heading came right after another, as plain lspci prints them.
    std::optional<PciAddress> owner;
    bool by_command = false;
    std::size_t line = 0, indent = 0;
    std::string squeezed, config;
    Registers from_setpci;
    unsigned seen = 0;  // A bit for each field that a device has only once.

    bool empty() const { return line == 0; }
  };

  std::string_view ahead(std::size_t count) const {
    return at_ + count < lines_.size() ? lines_[at_ + count].text : std::string_view();
  }

  void add(const Device& device) {
    if (!found_.topology.add(device)) found_.contradicted.insert(device.address);
  }

  void read_line(const text::PastedLine& line) {
    if (const auto row = hex_row_in(line.text)) return read_hex_row(line, row->first, row->second);
    if (read_setpci_value(line)) return;
    if (const auto devices = tree_.read(line, ahead(1))) {
      end_block();
      for (const Device& device : *devices) add(device);
      return;
    }
    if (const auto heading = heading_in(line.text)) return begin_heading(line, *heading);
    if (looks_like_log(line.text)) return end_block();
    if (read_command(line.text)) return;
    if (block_.heading && !after_blank_ && line.indent > block_.indent) return read_field(line);
    std::string_view rest = line.text;
    if (const auto named = take_through_address(rest)) {
      end_block();
      if (!first_address(rest)) block_.owner = named;
      // What stands before the address is about something else.
      text::PastedLine after_address = line;
      after_address.text = rest;
      if (contains(rest, "AtomicOpsC")) read_field(after_address);
      return;
    }
    if (looks_like_field(line.text)) return read_field(line);
    // What is left is prose, or the end of a wrapped line.
    if (!block_.empty() && (!after_blank_ || line.indent > block_.indent)) return read_field(line);
    if (block_.empty() && !block_.heading) return;
    const bool bare = block_.empty() && !block_.in_list;
    const auto owner = bare ? std::optional(block_.heading->address) : std::nullopt;
    end_block();
    block_.owner = owner;
  }

  // Adds the bridges that -P and -PP name on the way.
  bool place(Device& device, std::string_view steps) {
    for (std::optional<PciAddress> parent; !steps.empty();) {
      const std::string_view step = take_until(steps, '/');
      auto address = PciAddress::parse(step);
      if (const Device* above = parent ? found_.topology.find(*parent) : nullptr) {
        if (!address && above->secondary) {
          address = PciAddress::parse(formatted("{:02x}:{}", *above->secondary, step));
        }
        if (address) address->domain = parent->domain;
      }
      if (!address || (parent && address->bus <= parent->bus)) return false;
      Device bridge;
      Device& reached = steps.empty() ? device : bridge;
      reached.address = *address;
      reached.parent = parent;
      reached.on_root_bus = !parent && !steps.empty();
      bridge.role = Role::bridge;
      if (!steps.empty()) add(bridge);
      parent = address;
    }
    return true;
  }

  // How many of the next lines are the wrapped rest of a heading.
  std::size_t wrapped_lines(std::string_view description) const {
    if (description.ends_with("decode])") || description.ends_with("controller])")) return 0;
    std::size_t taken = 0;
    for (std::size_t count = 1; count <= 3; ++count) {
      const std::string_view next = ahead(count);
      if (next.empty() || looks_like_field(next) || first_address(next) || next.starts_with("-[")) break;
      if (next.ends_with(')') || next.ends_with(']')) taken = count;
    }
    return taken;
  }

  void begin_heading(const text::PastedLine& line, const Heading& heading) {
    const bool in_list = block_.heading && block_.empty();
    end_block();
    Device device;
    device.role = heading.role;
    if (!place(device, heading.place)) {
      found_.unplaced_headings = true;
      return;
    }
    std::string description(heading.description);
    for (std::size_t more = wrapped_lines(description); more > 0; --more) {
      description.append(" ").append(lines_[++at_].text.substr(0, 300));
    }
    read_description(device, description);
    block_.heading = std::move(device);
    block_.in_list = in_list;
    block_.indent = line.indent;
  }

  void begin_body(const text::PastedLine& line) {
    if (!block_.empty()) return;
    if (block_.in_list && after_blank_) end_block();
    block_.line = line.number;
    if (!block_.heading) block_.indent = line.indent;
  }

  void read_field(const text::PastedLine& line) {
    // In the order in which lspci prints them. One that comes again or too late is another device's.
    unsigned fields = 0;
    unsigned bit = 1;
    for (const std::string_view key :
         {"] Express", "DevCap2:", "AtomicOpsCap:", "AtomicOpsCtl:", "Kernel driver"}) {
      if (contains(line.text, key)) fields |= bit;
      bit <<= 1U;
    }
    if (fields != 0 && (fields & (0U - fields)) <= block_.seen) end_block();
    begin_body(line);
    block_.seen |= fields;
    for (const char c : line.text) {
      if (c != ' ' && c != '\t') block_.squeezed += c;
    }
  }

  void read_hex_row(const text::PastedLine& line, std::size_t offset, const std::string& bytes) {
    if (offset == 0 && !block_.config.empty()) end_block();
    begin_body(line);
    if (offset == block_.config.size()) block_.config += bytes;
  }

  bool read_command(std::string_view line) {
    const bool setpci = contains(line, "setpci ");
    const std::string_view arguments = after(line, setpci ? "setpci " : "lspci ");
    if (!trim(arguments).starts_with('-') && !line.ends_with("lspci") && !contains(line, "lspci |")) {
      return false;
    }
    end_block();
    block_.owner = selected_by(arguments);
    block_.by_command = true;
    if (setpci) note_setpci_registers(lower_case(arguments));
    return true;
  }

  void note_setpci_registers(std::string_view arguments) {
    for (std::string_view word = take_word(arguments); !word.empty(); word = take_word(arguments)) {
      const std::string_view name = word.substr(0, word.find('='));
      const std::size_t width = name.ends_with(".l")   ? 4
                                : name.ends_with(".w") ? 2
                                : name.ends_with(".b") ? 1
                                                       : 0;
      if (width == 0 || asked_.size() == most_setpci_registers) continue;
      if (name.size() < word.size()) {
        found_.setpci_writes = true;
        continue;
      }
      std::string_view offset = name.substr(0, name.size() - 2);
      const bool in_express = take(offset, "cap_exp+") || take(offset, "cap10+");
      found_.setpci_by_offset = found_.setpci_by_offset || parse_hex(name.substr(0, name.size() - 2));
      asked_.emplace_back(in_express ? parse_hex(offset).value_or(0) : 0, width);
    }
  }

  // setpci prints a line for each register that it was asked for; with -v, after the address and " = ".
  bool read_setpci_value(const text::PastedLine& line) {
    if (asked_.empty()) return false;
    const std::string_view digits = contains(line.text, " = ") ? after(line.text, " = ") : line.text;
    const auto value = parse_hex(digits);
    const auto [offset, width] = asked_.front();
    if (!value || digits.size() < 2 * width) return false;
    asked_.pop_front();
    begin_body(line);
    if (*value == 0xffffffff) return true;
    if (offset == 0x24) block_.from_setpci.set_device_capabilities_2(*value);
    if (offset == 0x24 && width == 1) block_.from_setpci.completes_64.reset();
    if (offset == 0x28) block_.from_setpci.set_device_control_2(*value);
    return true;
  }

  void end_block() {
    asked_.clear();
    Block block = std::exchange(block_, {});
    if (block.empty()) {
      if (block.heading) add(*block.heading);
      return;
    }
    Device body = read_fields(block.squeezed);
    // Fields of a port below the heading of something else: the paste went on without a break.
    const bool stray = block.heading && block.heading->role != Role::bridge &&
                       block.heading->role != Role::host_bridge && body.registers.routes &&
                       !contains(block.squeezed, "]Express");
    if (!block.config.empty()) {
      Device text = std::exchange(body, decode_config(block.config));
      body.registers.bar_bytes =
          text.registers.bar_bytes ? text.registers.bar_bytes : body.registers.bar_bytes;
      body.fill_from(text);
    }
    body.registers.fill_from(block.from_setpci);
    if (block.from_setpci.has_atomics_bits()) body.access = Access::read;

    if (block.heading && !stray) block.heading->fill_from(body);
    if (block.heading) add(*block.heading);
    const bool says_something = body.access != Access::not_shown || body.secondary || body.registers.link ||
                                body.registers.requester || body.registers.egress_blocked;
    if ((!block.heading || stray) && says_something && found_.fragments.size() < most_fragments) {
      found_.fragments.push_back({std::move(body), block.owner, block.by_command});
    }
  }

  std::span<const text::PastedLine> lines_;
  std::size_t at_ = 0;
  bool after_blank_ = false;
  Block block_;
  std::deque<std::pair<std::uint64_t, std::size_t>> asked_;  // Offsets in the Express capability, and widths.
  TreeReader tree_;
  LspciText found_;
};

}  // namespace

LspciText read_lspci(std::span<const text::PastedLine> lines) { return LspciReader(lines).read(); }

}  // namespace keel::pci
