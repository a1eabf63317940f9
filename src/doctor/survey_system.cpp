#include <cerrno>

#include "base/strings.hpp"
#include "doctor/cures.hpp"
#include "doctor/from_text.hpp"
#include "doctor/survey.hpp"
#include "host/files.hpp"
#include "host/manifest.hpp"
#include "machine/surroundings.hpp"
#include "pci/sysfs_device.hpp"

namespace keel::doctor {
namespace {

constexpr auto gpu_modules = std::to_array<std::string_view>({"amdgpu", "nvidia"});

void add_place(Facts& facts, host::Host& host) {
  const auto is_in = [&](const char* place, const char* source) {
    facts.note(Sign::place, source, place, place);
  };
  const std::string release = host.text("proc/sys/kernel/osrelease").value_or("");
  if (!release.empty()) facts.note(Sign::kernel, "uname -r", release, release);
  const bool is_wsl = machine::in_wsl(host) || contains(lower_case(release), "microsoft");
  if (is_wsl) is_in("wsl", "uname -r");
  if (!is_wsl && machine::hypervisor(host)) is_in("vm", "systemd-detect-virt");
  if (host.exists(".singularity.d")) {
    is_in("apptainer", "/.singularity.d");
  } else if (host.text("run/systemd/container").value_or("").starts_with("lxc") || host.exists("dev/.lxc")) {
    is_in("lxc", "/run/systemd/container");
  } else if (is_wsl ? host.exists(".dockerenv") : machine::in_container(host)) {
    is_in("docker", "/.dockerenv");
  }
  std::string about = host.read("etc/os-release").value_or("");
  std::erase(about, '"');
  const std::string ids = formatted("{} {}", value_of(about, "ID", '=').value_or(""),
                                    value_of(about, "ID_LIKE", '=').value_or(""));
  for (const std::string_view id : split(ids, ' ')) {
    if (const auto known = distribution_called(id)) {
      facts.note(Sign::distribution, "/etc/os-release",
                 std::string(value_of(about, "PRETTY_NAME", '=').value_or(id)), std::string(*known));
      break;
    }
  }
}

void add_blacklists(Facts& facts, host::Host& host) {
  const std::string options = host.text("proc/cmdline").value_or("");
  for (const std::string_view option : split(options, ' ')) {
    std::string_view names = option;
    const std::string_view key = take_until(names, '=');
    for (const std::string_view module : gpu_modules) {
      if ((key.ends_with("blacklist") && std::ranges::count(split(names, ','), module) > 0) ||
          (module == "amdgpu" && (option == "nomodeset" || option == "amdgpu.modeset=0"))) {
        facts.note(Sign::blacklisted, "kernel command line", std::string(option), std::string(module));
      }
    }
  }
  for (const std::string folder : {"etc/modprobe.d/", "usr/lib/modprobe.d/"}) {
    for (const host::Entry& entry : host.entries(folder)) {
      const std::string lines =
          entry.name.ends_with(".conf") ? host.read(folder + entry.name).value_or("") : "";
      for (const std::string_view line : split(lines, '\n')) {
        std::string_view rest = line;
        const std::string_view verb = take_word(rest);
        const std::string_view module = take_word(rest);
        const bool stops = verb == "blacklist" ||
                           (verb == "install" && (contains(rest, "/false") || contains(rest, "/true")));
        if (stops && std::ranges::count(gpu_modules, module) > 0) {
          facts.note(Sign::blacklisted, '/' + folder + entry.name, std::string(trim(line)),
                     std::string(module));
        }
      }
    }
  }
}

std::string first_error_in(std::string_view log) {
  for (const std::string_view line : split(log, '\n')) {
    if (contains(line, "error:") || contains(line, "***")) return std::string(trim(line).substr(0, 200));
  }
  return "";
}

// DKMS keeps a built module in VERSION/KERNEL, and the log of a build that failed in VERSION/build.
void add_dkms(Facts& facts, host::Host& host, const std::string& module, const std::string& kernel) {
  const std::string folder = "var/lib/dkms/" + module;
  std::string newest;
  for (const host::Entry& entry : host.entries(folder)) {
    if (entry.kind != host::Kind::directory || !text::is_digit(entry.name[0])) continue;
    newest = folder + '/' + entry.name;
    if (!kernel.empty() && host.exists(newest + '/' + kernel)) {
      facts.note(Sign::dkms_module, '/' + newest, "holds a module for " + kernel, module);
      return;
    }
  }
  if (newest.empty() || kernel.empty()) return;
  for (const char* place : {"updates/dkms", "updates", "extra"}) {
    for (const host::Entry& entry : host.entries(formatted("lib/modules/{}/{}", kernel, place))) {
      if (!entry.name.starts_with(module + ".ko")) continue;
      facts.note(Sign::dkms_module, formatted("/lib/modules/{}/{}", kernel, place), "holds " + entry.name,
                 module);
      return;
    }
  }
  facts.note(Sign::dkms_unbuilt, '/' + newest, "holds no module for " + kernel, module);
  if (const std::string error = first_error_in(host.read(newest + "/build/make.log").value_or(""));
      !error.empty()) {
    facts.note(Sign::dkms_unbuilt, '/' + newest + "/build/make.log", error, module);
  }
  if (const std::string headers = formatted("lib/modules/{}/build", kernel); !host.list(headers)) {
    facts.note(Sign::dkms_unbuilt, '/' + headers, "is missing: this kernel's headers are not installed",
               module);
  }
}

void add_modules(Facts& facts, host::Host& host) {
  for (const std::string_view name : gpu_modules) {
    const std::string module(name);
    if (const std::string path = "sys/module/" + module; host.exists(path)) {
      facts.note(Sign::module_loaded, '/' + path, "the module is loaded", module);
    }
    add_dkms(facts, host, module, facts.seen(Sign::kernel).value());
  }
  // Four bytes of attributes, and then the value.
  const std::string path = "sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c";
  if (host.read(path).value_or("").ends_with('\1')) {
    facts.note(Sign::secure_boot, '/' + path.substr(0, path.find('-')), "Secure Boot is on");
  }
}

// A chip's files begin with its name, or from RDNA3 on with the version of its graphics block.
void add_firmware(Facts& facts, host::Host& host) {
  constexpr auto starts = std::to_array<std::pair<std::string_view, std::string_view>>(
      {{"gfx803", "polaris"},          {"gfx900", "vega10_"},         {"gfx906", "vega20_"},
       {"gfx908", "arcturus_"},        {"gfx90a", "aldebaran_"},      {"gfx942", "gc_9_4_3"},
       {"gfx950", "gc_9_5_0"},         {"gfx1010", "navi10_"},        {"gfx1012", "navi14_"},
       {"gfx1030", "sienna_cichlid_"}, {"gfx1031", "navy_flounder_"}, {"gfx1032", "dimgrey_cavefish_"},
       {"gfx1034", "beige_goby_"},     {"gfx1035", "yellow_carp_"},   {"gfx1100", "gc_11_0_0"},
       {"gfx1101", "gc_11_0_3"},       {"gfx1102", "gc_11_0_2"},      {"gfx1103", "gc_11_0_1"},
       {"gfx1150", "gc_11_5_0"},       {"gfx1151", "gc_11_5_1"},      {"gfx1200", "gc_12_0_0"},
       {"gfx1201", "gc_12_0_1"}});
  if (facts.in_container() || (!host.exists("lib/firmware") && !host.exists("usr/lib/firmware"))) return;
  std::vector<host::Entry> files;
  for (const char* folder :
       {"lib/firmware/amdgpu", "lib/firmware/updates/amdgpu", "usr/lib/firmware/amdgpu"}) {
    std::ranges::move(host.entries(folder), std::back_inserter(files));
  }
  for (const auto& [target, start] : starts) {
    if (std::ranges::none_of(
            files, [&, &wanted = start](const host::Entry& file) { return file.name.starts_with(wanted); })) {
      facts.note(Sign::firmware_lacking, "/lib/firmware/amdgpu", formatted("has no {}* files", start),
                 std::string(target));
    }
  }
}

std::string user_name(host::Host& host) {
  const std::string users = host.read("etc/passwd").value_or("");
  for (std::string_view line : split(users, '\n')) {
    const std::string_view name = take_until(line, ':');
    take_until(line, ':');
    if (parse_unsigned(take_until(line, ':')) == host::own_user_id()) return std::string(name);
  }
  return host.variable("USER").value_or("");
}

// The value is "NODE ERRNO MODE GID held|listed|outside [GROUP]".
void add_refusal(Facts& facts, host::Host& host, const host::Files& files, const std::string& node) {
  const auto access = files.access(files.rooted(node));
  if (!access || (access->refusal != EACCES && access->refusal != EPERM)) return;
  std::string group;
  std::string_view standing = access->in_group ? "held" : "outside";
  const std::string groups = host.read("etc/group").value_or("");
  for (std::string_view line : split(groups, '\n')) {
    const std::string_view name = take_until(line, ':');
    take_until(line, ':');
    if (parse_unsigned(take_until(line, ':')) != access->group) continue;
    group = name;
    if (!access->in_group && std::ranges::count(split(line, ','), user_name(host)) > 0) standing = "listed";
  }
  facts.note(Sign::node_refused, node,
             formatted("{} (mode {:03o}, group {}, which this process is {}in)",
                       describe_errno(access->refusal), access->mode,
                       group.empty() ? std::to_string(access->group) : group, access->in_group ? "" : "not "),
             formatted("{} {} {:03o} {} {} {}", node, host::errno_name(access->refusal), access->mode,
                       access->group, standing, group));
}

void add_refusals(Facts& facts, host::Host& host) {
  if (!machine::shows_device_files(host)) {
    facts.note(Sign::unchecked, "", "The device files, of which there is no record.");
    return;
  }
  const auto folder = host.folder();
  if (!folder) {
    facts.note(Sign::unchecked, "", "Who may open the device files, of which there is no record.");
    return;
  }
  const host::Files files(*folder);
  for (const char* node : {"/dev/kfd", "/dev/nvidiactl"}) add_refusal(facts, host, files, node);
  for (const host::Entry& entry : host.entries("dev/dri")) {
    if (entry.name.starts_with("renderD")) add_refusal(facts, host, files, "/dev/dri/" + entry.name);
  }
}

// What the driver said as it started stays true. An event of long ago is over.
void add_kernel_log(Facts& facts, host::Host& host) {
  using enum Sign;
  constexpr std::array lasting{firmware_absent, init_failed, probe_no_memory, bar_unassigned, bar_invalid,
                               key_rejected,    kfd_skipped, unpin_warning,   reset_failed};
  constexpr std::array passing{gpu_hang, xid, too_hot, io_page_fault, resume_failed, link_down};
  constexpr double day = 86400;
  const auto records = host.read("dev/kmsg");
  if (!records) {
    facts.note(
        unchecked, "",
        "The kernel log, which cannot be read. For that, run: sudo dmesg | gpukeel doctor --machine -");
    return;
  }
  const std::string uptime = host.text("proc/uptime").value_or("");
  const double now = parse_real(uptime.substr(0, uptime.find(' '))).value_or(0);
  std::array<Sieve, 2> sieves;                             // The old records, and those of the last day.
  for (std::string_view record : split(*records, '\n')) {  // "3,1234,5140900,-;text"
    const auto head = split(take_until(record, ';'), ',');
    constexpr std::array topics{"amd", "AMD-Vi", "kfd", "NVRM", "nvidia", "ttm", "BAR", "module", "DMAR"};
    if (head.size() < 3 ||
        std::ranges::none_of(topics, [&](const char* topic) { return contains(record, topic); })) {
      continue;
    }
    sieves[now - parse_real(head[2]).value_or(0) / 1e6 < day ? 1 : 0].add(formatted("[0.0] {}\n", record));
  }
  for (Sieve& sieve : sieves) {
    std::vector<Facts> logged(1);
    logged[0].has_machine = true;
    if (auto excerpts = sieve.finish(); !excerpts[0].text.empty()) {
      add_text(logged, {"kernel log", std::move(excerpts), false});
    }
    for (const Sighting& one : logged[0].sightings) {
      if (std::ranges::count(lasting, one.sign) > 0 ||
          (&sieve == &sieves[1] && std::ranges::count(passing, one.sign) > 0)) {
        facts.note(one.sign, one.evidence.source, one.evidence.quote, one.value);
      }
    }
  }
}

void add_core_dumps(Facts& facts, host::Host& host) {
  for (const host::Entry& entry : host.entries("sys/class/devcoredump")) {
    const std::string path = "sys/class/devcoredump/" + entry.name;
    const auto vendor = host.hex(path + "/failing_device/vendor");
    if (entry.name.starts_with("devcd") && vendor == amd_vendor_id) {
      facts.note(Sign::core_dump, '/' + path, "the driver saved a dump of a hung GPU");
    }
  }
}

void add_fabric_manager(Facts& facts, host::Host& host) {
  constexpr std::uint16_t other_bridge = 0x0680;
  if (!facts.seen(Sign::module_loaded).valued("nvidia") && !host.exists("sys/bus/pci/drivers/nvidia")) return;
  const auto switches = std::ranges::count_if(pci::sysfs_entries(host), [&](const pci::SysfsEntry& entry) {
    return host.hex(entry.path + "/vendor") == nvidia_vendor_id &&
           pci::class_of(host, entry.path) == other_bridge;
  });
  if (switches == 0) return;
  if (machine::in_pid_namespace(host) || !host.exists("proc/1")) {
    facts.note(Sign::unchecked, "",
               "Whether NVIDIA's fabric manager runs, as not all processes can be seen.");
    return;
  }
  for (const host::Entry& entry : host.entries("proc")) {
    if (parse_unsigned(entry.name) &&
        host.text("proc/" + entry.name + "/comm").value_or("").starts_with("nv-fabricmanage")) {
      return;
    }
  }
  facts.note(Sign::no_fabric_manager, "ps",
             formatted("no nv-fabricmanager runs, and there are {} NVSwitch devices", switches));
}

void add_tuning(Facts& facts, host::Host& host) {
  const std::string path = "proc/sys/kernel/numa_balancing";
  const auto is_node = [](const host::Entry& entry) { return entry.name.starts_with("node"); };
  if (const auto mode = host.number(path);
      mode > 0 && std::ranges::count_if(host.entries("sys/devices/system/node"), is_node) > 1) {
    facts.note(Sign::numa_balancing, '/' + path, std::to_string(*mode));
  }
  if (host.variable("HSA_ENABLE_IPC_MODE_LEGACY") == "1") {
    facts.note(Sign::setting, "environment", "HSA_ENABLE_IPC_MODE_LEGACY=1", "HSA_ENABLE_IPC_MODE_LEGACY=1");
  }
}

}  // namespace

void survey_system(Facts& facts, host::Host& host) {
  for (const auto add : {add_place, add_blacklists, add_modules, add_firmware, add_refusals, add_kernel_log,
                         add_core_dumps, add_fabric_manager, add_tuning}) {
    add(facts, host);
  }
}

}  // namespace keel::doctor
