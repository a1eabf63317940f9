#include "pci/lspci_tree.hpp"

#include <utility>

#include "pci/lspci_fields.hpp"
#include "pci/scan.hpp"

namespace keel::pci {
namespace {

constexpr std::size_t deepest_fork = 64;

// "1c.4"
std::optional<PciAddress> slot_at(std::string_view text) {
  const bool ends = text.size() == 4 || (text.size() > 4 && contains("- \t", text.substr(4, 1)));
  return ends && text[2] == '.' ? PciAddress::parse("00:" + std::string(text.substr(0, 4))) : std::nullopt;
}

struct BusRange {
  std::optional<std::uint32_t> domain;
  std::uint8_t first = 0, last = 0;
};

// "[0000:00]", "[01-03]", and in old versions "[0000:01-03]".
std::optional<BusRange> take_bus_range(std::string_view& text) {
  std::string_view rest = text;
  if (!take(rest, "[")) return std::nullopt;
  BusRange range;
  std::string_view ahead = rest.substr(0, 9);
  if (const std::string_view digits = take_run(ahead, hex_letters); digits.size() >= 4 && take(ahead, ":")) {
    range.domain = static_cast<std::uint32_t>(parse_hex(digits).value_or(0));
    rest.remove_prefix(digits.size() + 1);
  }
  const auto first = take_hex_byte(rest);
  const auto last = take(rest, "-") ? take_hex_byte(rest) : first;
  if (!first || !last || !take(rest, "]")) return std::nullopt;
  range.first = *first;
  range.last = *last;
  text = rest;
  return range;
}

bool starts_with_bus(std::string_view text) { return take_bus_range(text) && text.starts_with('-'); }

// Where "-[0000:00]-" or "-+-[0000:00]-" begins. Other words may come before it.
std::optional<std::size_t> start_of_tree(std::string_view line) {
  const std::size_t bracket = line.find('[');
  if (bracket == std::string_view::npos || !starts_with_bus(line.substr(bracket))) return std::nullopt;
  const std::string_view before = line.substr(0, bracket);
  const std::size_t start = before.ends_with("-+-") ? bracket - 3 : bracket - (before.ends_with('-') ? 1 : 0);
  return start == 0 || line[start - 1] == ' ' ? std::optional(start) : std::nullopt;
}

bool continues_name(std::string_view name, std::string_view sequel) {
  if (sequel.empty() || contains("|+\\-$#", sequel.substr(0, 1)) || first_address(sequel)) return false;
  if (std::ranges::count(name, '[') > std::ranges::count(name, ']') || sequel.starts_with("[AMD")) {
    return true;
  }
  if (name.empty()) return sequel.starts_with("Advanced Micro") || sequel.starts_with("NVIDIA Corp");
  return (name.starts_with("Advanced") || name.starts_with("NVIDIA")) && !contains(name, "[Radeon") &&
         !contains(sequel, ": ") &&
         (sequel.ends_with(']') || name.ends_with("ATI]") || sequel.ends_with("Audio"));
}

}  // namespace

std::optional<TreeReader::Bus> TreeReader::resume_fork(std::size_t column, std::size_t bars, bool last,
                                                       bool to_bridge) {
  // Each bar stands for an outer fork, but people who shorten a tree also rub out bars.
  auto index = static_cast<std::size_t>(std::ranges::find(forks_, column, &Fork::column) - forks_.begin());
  if (index == forks_.size() || index < bars) index = std::min(bars, deepest_fork);
  forks_.resize(index + 1, Fork{column, std::nullopt});
  if (index == 0 && !saw_root_ && to_bridge && !forks_[0].bus) {
    forks_[0].bus = Bus{0, 0, true};
    assumed_root_ = true;
  }
  const std::optional<Bus> bus = forks_.back().bus;
  if (last) forks_.pop_back();
  return bus;
}

std::vector<Device> TreeReader::read_branch(std::string_view& rest, std::size_t end_column,
                                            std::optional<Bus> bus) {
  std::vector<Device> devices;
  bool after_slot = false;
  ends_in_device_ = false;
  while (!rest.empty()) {
    if (take(rest, "-")) continue;
    if (take(rest, "+")) {
      if (forks_.size() < deepest_fork) forks_.push_back({end_column - rest.size() - 1, bus});
    } else if (const auto range = take_bus_range(rest)) {
      if (ends_in_device_) {
        devices.back().role = Role::bridge;
        devices.back().secondary = range->first;
        devices.back().subordinate = range->last;
      }
      saw_root_ = saw_root_ || !after_slot;
      bus = Bus{range->domain.value_or(bus ? bus->domain : 0), range->first, !after_slot};
      after_slot = ends_in_device_ = false;
    } else if (const auto slot = slot_at(rest); slot && devices.size() < deepest_fork) {
      rest.remove_prefix(4);
      after_slot = true;
      ends_in_device_ = bus.has_value();
      if (!bus) continue;
      Device& device = devices.emplace_back();
      device.address = {bus->domain, bus->number, slot->device, slot->function};
      device.on_root_bus = bus->root;
    } else {
      break;
    }
  }
  return devices;
}

std::optional<std::vector<Device>> TreeReader::read(const text::PastedLine& line, std::string_view sequel) {
  if (line.text.empty()) return std::nullopt;
  const std::size_t end_column = line.indent + line.text.size();
  std::string_view rest = line.text;
  const auto bars = static_cast<std::size_t>(std::ranges::count(take_run(rest, "| \t"), '|')) +
                    std::exchange(carried_bars_, 0);
  if (rest.empty()) {
    carried_bars_ = bars;
    return std::vector<Device>();
  }
  const std::size_t column = end_column - rest.size();
  std::optional<Bus> bus;
  const bool forked = take(rest, "+-");
  // Markdown shows "\-" as "-".
  const bool last =
      !forked && (take(rest, "\\-") || (!forks_.empty() && slot_at(rest.substr(1)) && take(rest, "-")));
  if (forked || last) {
    if (!slot_at(rest) && !starts_with_bus(rest)) return std::nullopt;
    bus = resume_fork(column, bars, last, slot_at(rest) && rest.substr(4).starts_with("-["));
  } else if (const auto start = start_of_tree(rest)) {
    rest.remove_prefix(*start);
    forks_.clear();
  } else {
    return std::nullopt;
  }
  std::vector<Device> devices = read_branch(rest, end_column, bus);
  if (ends_in_device_) {
    std::string name(trim(rest).substr(0, 300));
    if (continues_name(name, sequel)) name.append(" ").append(sequel.substr(0, 300));
    read_description(devices.back(), name);
  }
  return devices;
}

}  // namespace keel::pci
