// Why a GPU has no working kernel driver.
#include "base/strings.hpp"
#include "doctor/questions.hpp"
#include "doctor/rules.hpp"

namespace keel::doctor {
namespace {

std::string_view module_of(gpu::Vendor vendor) { return vendor == gpu::Vendor::amd ? "amdgpu" : "nvidia"; }

bool has_working(const Facts& facts, gpu::Vendor vendor) {
  return std::ranges::any_of(facts.gpus,
                             [&](const Gpu& gpu) { return gpu.vendor == vendor && is_driven(facts, gpu); });
}

// A tool says so wrongly on WSL, of a built-in module, and of the other vendor's driver.
Seen says_unloaded(const Facts& facts) {
  if (is_on_wsl(facts)) return {};
  Seen lines;
  if (!is_only(facts, gpu::Vendor::nvidia) && !has_working(facts, gpu::Vendor::amd)) {
    const bool works = facts.shown(Sign::rock_loaded) || std::ranges::any_of(facts.gpus, &Gpu::listed);
    lines = facts.shown(Sign::amd_unloaded) + (works ? Seen() : facts.shown(Sign::smi_no_driver));
  }
  const bool could_be_nvidia = !is_only(facts, gpu::Vendor::amd) && !has_working(facts, gpu::Vendor::nvidia);
  return could_be_nvidia ? lines + facts.shown(Sign::nvidia_unloaded) : lines;
}

// The kernel log tells of the boot, and the driver may have been loaded since.
Seen still_true(const Facts& facts, const Seen& seen) {
  return unbound_gpus(facts).empty() ? seen.shown() : seen;
}

Finding& quoting_unbound(Finding& finding, const Gpus& gpus) {
  for (const Gpu* gpu : gpus) {
    const auto& driver = gpu->state->driver;
    finding.quoting({gpu->state->folder + "/driver", 0, driver ? "is " + *driver : "is missing"});
  }
  return finding;
}

// Where missing atomics are known to be why, their rule says so.
Found left_out_by_kfd(const Facts& facts) {
  const Gpus gpus = facts.gpus_where([&](const Gpu& gpu) {
    return is_driven(facts, gpu) && gpu.state->left_out_by_kfd && !gpu.state->predates_kfd && !gpu.apu;
  });
  if (gpus.empty() || !is_in_use(facts, gpu::Vendor::amd) ||
      facts.seen(Sign::atomics_absent, Sign::kfd_skipped)) {
    return {};
  }
  Finding finding(
      "driver-not-loaded",
      formatted("amdgpu drives {}, but its compute part, KFD, does not, so programs cannot compute there.",
                names_of(gpus)));
  for (const Gpu* gpu : gpus) finding.quoting({"gpukeel map", 0, "KFD shows no node for " + gpu->called()});
  return finding.of(gpu::Vendor::amd).quoting(finds_no_gpu(facts)).tagged("kfd");
}

Found driver_not_loaded(const Facts& facts) {
  using enum Sign;
  const Seen said = says_unloaded(facts);
  const Seen failures = finds_no_gpu(facts);
  Gpus gpus = unbound_gpus(facts);
  if (const bool too_few = has_too_few_gpus(facts); gpus.empty() && (failures || too_few)) {
    gpus = facts.gpus_where([&](const Gpu& gpu) {
      return gpu.state && gpu.state->driver && !is_driven(facts, gpu) &&
             (too_few || !has_working(facts, gpu.vendor)) && !gpu.state->predates_kfd &&
             is_in_use(facts, gpu.vendor);
    });
  }
  const bool only_text = !facts.has_machine && !is_on_wsl(facts) && !facts.shown(rock_loaded) &&
                         !is_only(facts, gpu::Vendor::nvidia);
  const bool is_hinted = only_text && ((facts.shown(blacklisted, other_driver) && failures) ||
                                       (facts.shown(kfd_absent) && !facts.in_container()));
  if (!said && gpus.empty() && !is_hinted) return left_out_by_kfd(facts);
  const gpu::Vendor vendor = gpus.empty() ? vendor_behind(facts, said) : gpus[0]->vendor;
  const std::string_view module = module_of(vendor);
  const Seen stops =
      mentioning(facts.seen(blacklisted), vendor == gpu::Vendor::amd ? "amdgpu|nomodeset" : module);
  const Seen at_boot = mentioning(stops, "=|nomodeset");
  const std::string other = gpus.empty() ? "" : gpus[0]->state->driver.value_or("");
  const std::string problem =
      !other.empty() ? formatted("{} is bound to {}, and compute needs {}.", names_of(gpus), other, module)
      : stops        ? formatted("The kernel module {} is kept from loading.", module)
      : gpus.empty() ? formatted("The kernel module {} is not loaded.", module)
                     : formatted("No driver is bound to {}.", names_of(gpus));
  Finding finding("driver-not-loaded", problem, said || !gpus.empty() ? Basis::stated : Basis::fitting);
  quoting_unbound(finding.quoting(said ? said : failures), gpus)
      .of(vendor)
      .quoting(stops + facts.shown(other_driver))
      .quoting(still_true(facts, facts.seen(init_failed)));
  if (!gpus.empty() && gpus[0]->address) finding.with("address", gpus[0]->address->text());
  return finding.tagged("cmdline", static_cast<bool>(at_boot))
      .tagged("blacklist", stops.size() > at_boot.size())
      .tagged(other == "vfio-pci" ? "vfio" : "rival", !other.empty());
}

Found dkms_build_failed(const Facts& facts) {
  const Seen said = facts.shown(Sign::dkms_failed);
  const Seen unbuilt = facts.seen(Sign::dkms_unbuilt).where([&](const Sighting& one) {
    return facts.has(one.value == "nvidia" ? gpu::Vendor::nvidia : gpu::Vendor::amd);
  });
  if (!said && !unbuilt) return {};
  const gpu::Vendor vendor = said                          ? vendor_behind(facts, said)
                             : unbuilt.value() == "nvidia" ? gpu::Vendor::nvidia
                                                           : gpu::Vendor::amd;
  const bool is_fault = said || std::ranges::count(unbound_gpus(facts), vendor, &Gpu::vendor) > 0;
  Finding finding("dkms-build-failed",
                  formatted("DKMS could not build {} for this kernel{}.", module_of(vendor),
                            is_fault ? "" : ", so the one in use is not the one that you installed"));
  return finding.of(vendor).quoting(said + unbuilt).advice_unless(is_fault);
}

Found secure_boot_unsigned(const Facts& facts) {
  using enum Sign;
  // The kernel does not say which module it rejected.
  const bool got_in = facts.shown(module_loaded) && !says_unloaded(facts) && !finds_no_gpu(facts);
  const Seen all = still_true(facts, facts.seen(key_rejected));
  const Seen rejected = got_in ? mentioning(all, "amd|nvidia") : all;
  const Seen is_on = facts.seen(secure_boot);
  const Gpus unbound = unbound_gpus(facts);
  const gpu::Vendor vendor =
      unbound.empty() ? vendor_behind(facts, rejected + says_unloaded(facts)) : unbound[0]->vendor;
  const Seen built =
      facts.has_machine ? facts.seen(dkms_module).valued(module_of(vendor)) : facts.shown(dkms_module);
  const bool is_absent = facts.has_machine
                             ? !unbound.empty() && !facts.seen(module_loaded).valued(module_of(vendor))
                             : static_cast<bool>(says_unloaded(facts));
  const bool fits =
      is_on && is_absent && (built || !facts.has_machine) && !facts.seen(blacklisted, dkms_failed);
  if (!rejected && !fits) return {};
  Finding finding(
      "secure-boot-unsigned",
      formatted("Secure Boot keeps the module {} out, as its key is not enrolled.", module_of(vendor)),
      rejected ? Basis::stated : Basis::inferred);
  return finding.of(vendor).quoting(rejected + is_on + (rejected ? Seen() : built.in_state()));
}

// The driver goes on without these, or takes another file.
bool is_optional_firmware(std::string_view file) {
  constexpr auto ends = std::to_array<std::string_view>(
      {"_ta.bin", "_cap.bin", "_mes_2.bin", "_kicker.bin", "_ip_discovery.bin"});
  return contains(file, "isp_") ||
         std::ranges::any_of(ends, [&](std::string_view end) { return file.ends_with(end); });
}

Found firmware_missing(const Facts& facts) {
  using enum Sign;
  const Seen absent = still_true(facts, facts.seen(firmware_absent)).where([](const Sighting& one) {
    return !is_optional_firmware(one.value);
  });
  const Seen gave_up = still_true(facts, facts.seen(init_failed)) + mentioning(absent, "requires firmware");
  const Gpus unbound = unbound_gpus(facts);
  const Seen lacking = facts.seen(firmware_lacking).where([&](const Sighting& one) {
    return facts.seen(module_loaded).valued("amdgpu") &&
           std::ranges::count(unbound, one.value, &Gpu::target) > 0;
  });
  if (!lacking && (!absent || (!gave_up && !finds_no_gpu(facts)))) return {};
  const std::string file = absent.value();
  Finding finding("firmware-missing",
                  formatted("The driver gives the GPU up, as it cannot load {}.",
                            is_plain_word(file) ? file : "its firmware"),
                  gave_up ? Basis::stated : Basis::inferred);
  return finding.of(lacking ? gpu::Vendor::amd : vendor_behind(facts, absent))
      .quoting(absent + gave_up + lacking);
}

// The kernel often says "no space" while it resizes a BAR, and then finds some.
Found pci_bar_unassigned(const Facts& facts) {
  using enum Sign;
  Gpus gpus = unbound_gpus(facts);
  std::erase_if(gpus, [](const Gpu* gpu) { return !gpu->state->bars_unassigned; });
  const Seen no_room = still_true(facts, facts.seen(bar_unassigned));
  const Seen sure = still_true(facts, facts.seen(bar_invalid, probe_no_memory));
  const Seen failures = still_true(facts, facts.seen(init_failed)) + finds_no_gpu(facts);
  if (gpus.empty() && !sure && !(no_room && failures)) return {};
  Finding finding(
      "pci-bar-unassigned",
      formatted("The board gave {} no addresses for its memory, so the driver cannot reach it.",
                names_of(gpus)),
      !gpus.empty() || (sure && (no_room || facts.seen(bar_invalid))) ? Basis::stated : Basis::fitting);
  for (const Gpu* gpu : gpus) finding.quoting({gpu->state->folder + "/resource", 0, "a BAR is unassigned"});
  finding.of(gpus.empty() ? vendor_behind(facts, sure + failures) : gpus[0]->vendor)
      .quoting(no_room + (sure ? sure : failures));
  if (finding.basis == Basis::fitting && sure) finding.basis = Basis::inferred;
  return finding;
}

Found runtime_pm(const Facts& facts) {
  using enum Sign;
  const Gpus broken =
      facts.gpus_where([](const Gpu& gpu) { return gpu.state && gpu.state->power_status == "error"; });
  const Gpus asleep =
      facts.gpus_where([](const Gpu& gpu) { return gpu.state && gpu.state->silent == Why::asleep; });
  const Seen not_woken = facts.seen(resume_failed);
  const Seen hinted = facts.failures_shown() ? facts.shown(suspended) : Seen();
  const Seen unread = facts.shown(sensor_empty) + hinted;
  if (broken.empty() && !not_woken && !unread) return {};
  const bool failed_to_wake = !broken.empty() || not_woken;
  const Gpus& gpus = failed_to_wake ? broken : asleep;
  Finding finding("runtime-pm",
                  formatted("Linux suspended {} while it was idle, {}.", names_of(gpus),
                            failed_to_wake ? "and it did not wake" : "so its sensors give nothing"),
                  failed_to_wake || facts.shown(sensor_empty) ? Basis::stated : Basis::fitting);
  finding.of(gpus.empty() ? vendor_behind(facts, not_woken + unread) : gpus[0]->vendor)
      .quoting(not_woken + unread)
      .tagged("resume", failed_to_wake);
  for (const Gpu* gpu : gpus) {
    finding.quoting({gpu->state->folder + "/power/runtime_status", 0, gpu->state->power_status.value_or("")});
  }
  if (gpus.size() == 1 && gpus[0]->address) finding.with("address", gpus[0]->address->text());
  return finding.advice_unless(!broken.empty() || unread || not_woken.shown() || finds_no_gpu(facts));
}

}  // namespace

std::span<const Rule> driver_rules() {
  static constexpr auto rules =
      std::to_array<Rule>({driver_not_loaded, dkms_build_failed, secure_boot_unsigned, firmware_missing,
                           pci_bar_unassigned, runtime_pm});
  return rules;
}

}  // namespace keel::doctor
