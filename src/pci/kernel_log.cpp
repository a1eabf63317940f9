#include "pci/kernel_log.hpp"

#include <map>
#include <utility>

#include "pci/scan.hpp"

namespace keel::pci {
namespace {

constexpr std::size_t most_logged_gpus = 1024;
// amdgpu's own version, 3.N, which its last line gives. It complains from Linux 5.3, and by address
// from 5.16.
constexpr std::uint64_t first_version_to_complain = 33;
constexpr std::uint64_t first_version_to_name_the_gpu = 44;

// The address in "amdgpu 0000:03:00.0: ...", where `driver` is "amdgpu ".
std::optional<PciAddress> speaker(std::string_view line, std::string_view driver) {
  for (line = after(line, driver); !line.empty(); line = after(line, driver)) {
    std::string_view ahead = line.substr(0, 20);
    const std::string_view word = take_word(ahead);
    if (!word.ends_with(':')) continue;
    if (const auto address = PciAddress::parse(word.substr(0, word.size() - 1))) return address;
  }
  return std::nullopt;
}

// "8.0 GT/s PCIe x16 link"
LinkState logged_link(std::string_view words) {
  std::string_view width = after(words.substr(0, 24), " x");
  return {generation_of_speed(words), lanes(take_decimal(width))};
}

std::optional<std::uint64_t> logged_mebibytes(std::string_view digits) {
  const auto count = take_decimal(digits);
  return count && *count < std::uint64_t{1} << 32U ? std::optional(*count << 20U) : std::nullopt;
}

// "[1002:744c] type 00 class 0x030000 PCIe Legacy Endpoint"; the last words from Linux 6.8.
void read_enumeration(Device& device, std::string_view line) {
  const std::size_t end = line.find("] type ");
  if (const auto id = end >= 9 ? PciId::parse(line.substr(end - 9, 9)) : std::nullopt) device.set_id(*id);
  if (const auto code = parse_hex(after(line, " class ").substr(0, 8))) {
    device.role = role_of_class(static_cast<std::uint16_t>(*code >> 8U));
  }
  if (contains(line, "PCIe Root Port")) device.registers.type = PortType::root;
  if (contains(line, "Upstream Port")) device.registers.type = PortType::upstream;
  if (contains(line, "Downstream Port")) device.registers.type = PortType::downstream;
}

// Whether the line reports this message, rather than asking about it or denying it.
bool reports(std::string_view line, std::string_view message) {
  const std::size_t at = line.find(message);
  return at != std::string_view::npos &&
         !contains_any(
             lower_case(line.substr(0, at)),
             {"do you ", "did you ", "if you ", "n't ", "not see", "not get", "not show", "no longer ",
              "never ", "look for", "check for", "search for", "whether ", "should ", "would "});
}

bool is_elision(std::string_view line) {
  const std::string bare = lower_case(trim(line));
  return !bare.empty() && bare.size() < 20 &&
         contains_any(bare, {"...", "\u2026", "snip", "[cut", "omitted", "truncated"});
}

class LogReader {
 public:
  // Silence means nothing in a log from which the complaint may have been left out.
  void note_command(std::string_view line) {
    filtered_ = contains(line, "grep") &&
                (!contains_any(lower_case(line), {"amdgpu", "atomic"}) || contains(line, " -v"));
  }
  void note_elision() {
    if (start_) start_->cut = true;
    just_before_check_.clear();
  }

  void read(std::string_view line) {
    if (devices_.size() > most_devices) return;
    if (contains(line, "Linux version ") && std::exchange(saw_boot_, true)) {
      *this = LogReader();
      saw_boot_ = log_.several_boots = true;
    }
    if (const std::string_view name = after(line, "Hypervisor detected: "); !name.empty()) {
      log_.hypervisor = name.starts_with("KVM") ? "QEMU" : std::string(name.substr(0, 30));
    }
    if (reports(line, "Pcie atomics not enabled")) log_.hostcall_refused = true;
    auto address = speaker(line, "pci ");
    if (!address) address = speaker(line, "pcieport ");
    if (address) return read_bus_line(line, *address);
    read_root_bus(line);
    read_driver_line(line);
  }

  KernelLog finish() {
    end_start();
    for (auto& [address, device] : devices_) {
      device.on_root_bus = root_buses_.contains(formatted("{:04x}:{:02x}", address.domain, address.bus));
      log_.devices.push_back(std::move(device));
    }
    return std::move(log_);
  }

 private:
  // amdgpu starts one GPU after another, so the lines from its first to its last are about the same one.
  struct Start {
    LoggedGpu gpu;
    bool cut = false;
    bool own_lines = false;  // One that only `grep drm` would drop, as it would drop the complaint.
  };

  Device& device_at(PciAddress address) {
    Device& device = devices_[address];
    device.address = address;
    return device;
  }

  void read_root_bus(std::string_view line) {
    std::string_view bus = after(line, "PCI host bridge to bus ");
    if (!bus.empty()) root_buses_.emplace(take_word(bus));
  }

  void read_bus_line(std::string_view line, PciAddress address) {
    if (contains(line, "] type ")) read_enumeration(device_at(address), line);
    // The kernel may renumber, so the last line counts.
    if (std::string_view buses = after(line, "PCI bridge to [bus "); !buses.empty()) {
      Device& bridge = device_at(address);
      bridge.role = Role::bridge;
      bridge.secondary = take_hex_byte(buses);
      bridge.subordinate = take(buses, "-") ? take_hex_byte(buses) : bridge.secondary;
    }
    const std::string_view limit = after(line, "bandwidth, limited by ");
    if (const auto at = first_address(after(limit, " link at "))) {
      device_at(address).limit = {logged_link(limit), logged_link(after(limit, "Gb/s with ")), *at};
    }
  }

  void keep(const LoggedGpu& gpu) {
    if (log_.gpus.size() < most_logged_gpus) log_.gpus.push_back(gpu);
  }

  void end_start() {
    if (start_) keep(start_->gpu);
    start_.reset();
  }

  // `fill` changes the GPU that is starting, unless the line names another.
  template <class Fill>
  void say(std::optional<PciAddress> address, std::optional<PciId> id, Fill fill) {
    const auto fits = [](const auto& named, const auto& known) { return !named || !known || named == known; };
    if (start_ && fits(address, start_->gpu.address) && fits(id, start_->gpu.id)) return fill(start_->gpu);
    LoggedGpu gpu;
    gpu.address = address;
    gpu.id = id;
    fill(gpu);
    keep(gpu);
  }

  void begin_start(std::string_view line, std::optional<PciAddress> address) {
    // "(POLARIS10 0x1002:0x67DF 0x106B:0x0195 0xC0)", which the radeon driver prints too.
    const auto model = parse_hex(after(line, " 0x1002:").substr(0, 6));
    end_start();
    start_ = Start{};
    start_->gpu.address = address;
    if (model) start_->gpu.id = PciId{amd_vendor_id, static_cast<std::uint16_t>(*model)};
  }

  // "Initialized amdgpu 3.42.0 20150101 for 0000:04:00.0 on minor 0"
  void finish_start(std::string_view rest) {
    const std::uint64_t version = take(rest, "3.") ? take_decimal(rest).value_or(0) : 0;
    const auto address = first_address(rest);
    if (!address) return;
    const bool same = start_ && start_->gpu.address.value_or(*address) == *address;
    const bool whole = !filtered_ && !(same && start_->cut);
    const bool quiet = (same && start_->own_lines && version >= first_version_to_complain) ||
                       (just_before_check_.erase(*address) > 0 && version >= first_version_to_name_the_gpu);
    say(address, std::nullopt, [&](LoggedGpu& gpu) {
      gpu.address = address;
      gpu.started_quietly = quiet && whole;
    });
    if (same) end_start();
  }

  void read_driver_line(std::string_view line) {
    const auto address = speaker(line, "amdgpu ");
    if (contains(line, "initializing kernel modesetting")) return begin_start(line, address);
    if (address) {
      Device& device = device_at(*address);
      device.role = Role::gpu;
      device.vendor = amd_vendor_id;
      if (start_ && !start_->gpu.address) start_->gpu.address = address;
      if (start_ && start_->gpu.address == address && !contains(line, "drm")) start_->own_lines = true;
      if (contains(line, "Trusted Memory Zone")) just_before_check_.insert(*address);
    }
    if (const std::string_view rest = after(line, "Initialized amdgpu "); !rest.empty()) finish_start(rest);
    if (reports(line, "PCIE atomic ops is not supported")) {
      say(address, std::nullopt, [](LoggedGpu& gpu) { gpu.complained = true; });
    }
    if (reports(line, "PCI rejects atomics") && contains(line, "skipped device ")) {
      say(address, PciId::parse(after(line, "skipped device ").substr(0, 9)),
          [](LoggedGpu& gpu) { gpu.skipped_by_kfd = true; });
    }
    if (const auto id = PciId::parse(after(line, "added device ").substr(0, 9));
        id && contains(line, "kfd")) {
      say(address, id, [](LoggedGpu& gpu) { gpu.added_by_kfd = true; });
    }
    if (contains(line, "Not enough PCI address space for a large BAR")) {
      say(address, std::nullopt, [](LoggedGpu& gpu) { gpu.no_room_for_bar = true; });
    }
    if (const std::string_view sizes = after(line, "Detected VRAM RAM="); !sizes.empty()) {
      say(address, std::nullopt, [&](LoggedGpu& gpu) {
        gpu.vram_bytes = logged_mebibytes(sizes);
        gpu.bar_bytes = logged_mebibytes(after(sizes, "BAR="));
      });
    }
  }

  KernelLog log_;
  std::map<PciAddress, Device> devices_;
  std::set<std::string, std::less<>> root_buses_;
  std::set<PciAddress> just_before_check_;
  std::optional<Start> start_;
  bool saw_boot_ = false;
  bool filtered_ = false;
};

// What grep is asked for was not necessarily found. Its output may follow on the line, after the log's own
// prefix.
bool is_search(std::string_view line) {
  return contains(line, "grep ") && !contains_any(after(line, "grep "), {"[drm] ", "amdgpu 0", "kfd kfd:"});
}

// Whether a mail program has put the end of this message on the next line.
bool goes_on(std::string_view line, std::string_view next) {
  if (next.empty() || next.starts_with('[') || is_elision(next) || is_search(next) ||
      contains_any(next, {"kernel:", "amdgpu 0", "pci 0", "kfd kfd"})) {
    return false;
  }
  return contains_any(line, {"amdgpu", "[drm]", "kfd", "pci 0", "Pcie", "rocvirtual"});
}

}  // namespace

KernelLog read_kernel_log(std::span<const text::PastedLine> lines) {
  constexpr std::size_t longest_message = 1024;
  LogReader reader;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    const std::string_view line = lines[i].text.substr(0, longest_message);
    if (is_elision(line)) reader.note_elision();
    if (contains_any(line, {"dmesg", "journalctl", "kern.log"})) reader.note_command(line);
    if (is_search(line)) continue;
    std::string message;
    const auto append = [&](std::string_view rest) {
      for (std::string_view word = take_word(rest); !word.empty(); word = take_word(rest)) {
        message.append(message.empty() ? "" : " ").append(word);
      }
    };
    append(line);
    for (int more = 0; more < 2 && i + 1 < lines.size() && goes_on(message, lines[i + 1].text); ++more) {
      append(lines[++i].text.substr(0, longest_message));
    }
    if (message.size() > 12) reader.read(message);
  }
  return reader.finish();
}

}  // namespace keel::pci
