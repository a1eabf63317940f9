// What goes wrong while a program runs on an AMD GPU.
#include "base/strings.hpp"
#include "doctor/questions.hpp"
#include "doctor/rules.hpp"
#include "text/phrase_finder.hpp"

namespace keel::doctor {
namespace {

constexpr double gib = 1U << 30U;

Found gpu_hang_reset(const Facts& facts) {
  using enum Sign;
  const Seen hangs = facts.seen(gpu_hang, reset_failed, core_dump);
  if (!hangs) return {};
  // A GPU that does not wake times out as well.
  const Evidence& first = (*hangs.begin())->evidence;
  if (facts.shown(resume_failed).where([&](const Sighting& one) {
        return one.evidence.source == first.source && one.evidence.line < first.line;
      })) {
    return {};
  }
  Finding finding("gpu-hang-reset",
                  facts.seen(reset_failed) ? "The GPU hung, and the driver could not reset it."
                                           : "The GPU stopped answering, and the driver resets it.",
                  Basis::inferred);
  finding.of(gpu::Vendor::amd).quoting(hangs + facts.seen(mes_version, kernel));
  return finding.advice_unless(facts.failures_shown() || facts.seen(reset_failed, core_dump));
}

Gpus gpus_of_target(const Facts& facts, std::string_view targets) {
  Gpus gpus = working_gpus(facts);
  std::erase_if(gpus,
                [&](const Gpu* gpu) { return std::ranges::count(split(targets, ','), gpu->target) == 0; });
  return gpus;
}

Found firmware_regression(const Facts& facts) {
  using enum Sign;
  const Gpus gpus = gpus_of_target(facts, "gfx1150,gfx1151");
  const Seen versions = facts.seen(mes_version);
  const Seen faulty = (facts.has_machine ? versions.in_state() : versions).valued("0x83") +
                      (versions && !versions.valued("0x83") ? Seen() : facts.shown(firmware_package));
  const Seen updated = gpus.empty() || versions || !facts.shown(memory_fault, gpu_hang)
                           ? Seen()
                           : facts.shown(firmware_update);
  if (!faulty && updated) {
    return Finding(
               "firmware-regression",
               formatted(
                   "{} faults since its firmware changed, as it does with that of linux-firmware 20251125.",
                   capitalized(names_of(gpus))),
               Basis::fitting)
        .of(gpu::Vendor::amd)
        .quoting(updated + facts.shown(memory_fault, gpu_hang));
  }
  if (!faulty || (gpus.empty() && (!facts.gpus.empty() || !facts.shown(firmware_package)))) return {};
  const Seen failures = facts.shown(memory_fault, gpu_hang, crash, hang, trouble);
  Finding finding(
      "firmware-regression",
      formatted("{} runs MES firmware 0x83, from linux-firmware 20251125, which makes it fault and hang.",
                capitalized(names_of(gpus))),
      Basis::inferred);
  return finding.of(gpu::Vendor::amd)
      .quoting(faulty + facts.shown(memory_fault, crash))
      .advice_unless(failures || faulty.in_state());
}

Found kernel_runtime_mismatch(const Facts& facts) {
  using enum Sign;
  const Gpus gpus = gpus_of_target(facts, "gfx1151");
  if (gpus.empty()) return {};
  const auto releases = rocm_releases(facts);
  const bool old_runtime = !releases.empty() && std::ranges::all_of(releases, [](catalog::Release release) {
    return release < catalog::Release{7, 2, 0} ||
           (release >= catalog::Release{7, 9, 0} && release < catalog::Release{7, 11, 0});
  });
  const bool new_kernel = gpus[0]->state && gpus[0]->state->has_cwsr_size == true;
  const bool old_kernel = gpus[0]->state && gpus[0]->state->has_cwsr_size == false;
  const Seen failures = facts.shown(memory_fault, crash);
  if ((!old_runtime && !old_kernel) || (!failures && !facts.has_machine)) return {};
  const bool disagree = !releases.empty() && (old_runtime ? new_kernel : old_kernel);
  Finding finding("kernel-runtime-mismatch",
                  formatted("{} wrong number of registers for gfx1151, so kernels can fault.",
                            !old_runtime ? "The kernel has the"
                            : old_kernel ? "The kernel and this ROCm have the"
                                         : "This ROCm has the"),
                  failures && !disagree ? Basis::fitting : Basis::inferred);
  finding.of(gpu::Vendor::amd)
      .quoting(failures)
      .quoting(gpus[0]->evidence)
      .quoting(old_runtime ? facts.seen(rocm_release, rocm_path, torch_build) : Seen());
  if (old_kernel) {
    finding.quoting(
        {formatted("KFD's node {}", gpus[0]->state->kfd_node.value_or(0)), 0, "has no cwsr_size"});
  }
  return finding.advice_unless(failures || disagree);
}

Found apu_memory_limit(const Facts& facts) {
  const Gpus gpus = working_gpus(facts);
  if (gpus.empty() || !gpus[0]->apu || facts.has(gpu::Vendor::nvidia) || gpus[0]->target == "gfx942") {
    return {};
  }
  const Gpu& apu = *gpus[0];
  const double carve_out = apu.state ? apu.state->reading(Metric::memory_total).value() : 0;
  const double pool = apu.state ? static_cast<double>(apu.state->pool_bytes.value_or(0)) : 0;
  const bool is_shrunk = carve_out >= 16 * gib && pool > 0 && pool < carve_out * 0.75;
  const Seen failures = facts.shown(Sign::out_of_memory, Sign::small_pool);
  if (!is_shrunk && !failures) return {};
  Finding finding("apu-memory-limit",
                  formatted("Programs on {} get their memory from the shared pool (GTT), which is only a "
                            "part of what the machine has.",
                            apu.called()),
                  is_shrunk || facts.shown(Sign::small_pool) ? Basis::inferred : Basis::fitting);
  finding.of(gpu::Vendor::amd).quoting(failures);
  finding.quoting(is_shrunk ? Evidence{"gpukeel info", 0,
                                       formatted("the pool has {:.1f} GiB, beside a carve-out of {:.1f} GiB",
                                                 pool / gib, carve_out / gib)}
                            : apu.evidence);
  return finding.advice_unless(static_cast<bool>(failures));
}

Found iommu_not_passthrough(const Facts& facts) {
  using enum Sign;
  Gpus gpus = facts.gpus_where([&](const Gpu& gpu) {
    return !gpu.apu && is_driven(facts, gpu) && gpu.state->iommu.value_or("").starts_with("DMA");
  });
  if (gpus.size() < 2) gpus.clear();
  const Seen warned = facts.shown(iommu_translates);
  const Seen stray = facts.seen(io_page_fault);
  const bool uses_several = facts.shown(multi_gpu) || mentioning(warned, "iommu=pt") || !gpus.empty();
  if (!uses_several || (!warned && gpus.empty() && !stray.shown())) return {};
  const Seen failures =
      stray + (facts.shown(multi_gpu) || warned ? facts.shown(hang) + facts.shown(probe_failed).valued("pair")
                                                : Seen());
  Finding finding("iommu-not-passthrough",
                  "The IOMMU translates the GPUs' addresses, which can make copies between them hang.",
                  stray      ? Basis::inferred
                  : failures ? Basis::fitting
                             : Basis::stated);
  finding.quoting(warned + failures);
  for (std::size_t i = 0; i < gpus.size() && i < 2; ++i) {
    finding.quoting({gpus[i]->state->folder + "/iommu_group/type", 0, *gpus[i]->state->iommu});
  }
  return finding.advice_unless(failures.shown() || (stray && facts.failures_shown()));
}

Found numa_balancing_on(const Facts& facts) {
  const Seen lines = facts.seen(Sign::numa_balancing);
  if (!lines.shown() && (!lines || working_gpus(facts).size() < 2)) return {};
  return Finding("numa-balancing",
                 "The kernel moves memory between NUMA nodes, which makes jobs on several GPUs run unevenly.")
      .quoting(lines)
      .advice_unless(false);
}

Found ipc_mode_mismatch(const Facts& facts) {
  const Seen settings = facts.settings("HSA_ENABLE_IPC_MODE_LEGACY");
  const Seen legacy = settings.valued("HSA_ENABLE_IPC_MODE_LEGACY=1");
  const Seen failures = facts.shown(Sign::ipc_export_failed);
  if (failures ? settings.in_state() && !legacy : !legacy.in_state() || !is_in_use(facts, gpu::Vendor::amd)) {
    return {};
  }
  Finding finding(
      "ipc-mode-mismatch",
      failures
          ? "GPU memory cannot be shared between processes in the legacy mode, which this host's driver does "
            "not serve."
          : "HSA_ENABLE_IPC_MODE_LEGACY=1 asks for a way to share GPU memory that some hosts do not serve.",
      legacy ? Basis::stated : Basis::inferred);
  return finding.of(gpu::Vendor::amd).quoting(failures + legacy).advice_unless(static_cast<bool>(failures));
}

Found ipc_on_vmm(const Facts& facts) {
  using enum Sign;
  if (is_only(facts, gpu::Vendor::nvidia)) return {};
  const Seen said = facts.shown(ipc_refused_vmm);
  const Seen virtual_memory = facts.shown(vmm_call);
  const Seen sharing = facts.shown(ipc_open_failed, ipc_export_failed);
  const Seen warned = facts.seen(unpin_warning);
  const Seen symptoms = sharing + warned + facts.shown(memory_kept);
  const bool is_shared = sharing || facts.shown(ipc_call);
  const bool fits = (virtual_memory && is_shared && (symptoms || facts.failures_shown())) ||
                    (warned && (virtual_memory || is_shared)) || (warned && !leaking_gpus(facts).empty());
  if (!said && !fits) return {};
  Finding finding("ipc-on-vmm",
                  "Memory from hipMemCreate and hipMemMap is shared with hipIpcGetMemHandle, which is only "
                  "for hipMalloc's. That can lose the memory until a reboot.",
                  said ? Basis::stated : Basis::inferred);
  return finding.of(gpu::Vendor::amd)
      .quoting(said + virtual_memory + (sharing ? Seen() : facts.shown(ipc_call)) + symptoms);
}

// Lines that differ only in their digits are one series. A counter or a clock moves even at rest; power need
// not.
Seen repeated_readings(const Facts& facts) {
  std::map<std::string, Seen> series;
  const Sighting* last = nullptr;
  std::size_t place = 0;
  for (const Sighting* one : facts.shown(Sign::reading)) {
    place = last != nullptr && last->evidence.line == one->evidence.line ? place + 1 : 0;
    last = one;
    std::string shape = one->evidence.quote;
    if (!contains(shape, "GPU[")) std::erase_if(shape, text::is_digit);
    series[shape + std::to_string(place)].add(*one);
  }
  Seen repeated;
  for (const auto& [shape, readings] : series) {
    const bool counts = static_cast<bool>(mentioning(readings, "energy|counter_resolution"));
    const bool is_flat =
        readings.valued(readings.value()).size() == readings.size() && parse_real(readings.value()) > 0;
    if (is_flat && readings.size() >= (counts ? 2U : 3U) &&
        (counts || (facts.shown(Sign::under_load) && mentioning(readings, "power")))) {
      repeated = repeated + readings;
    }
  }
  return repeated;
}

Found stale_telemetry(const Facts& facts) {
  using enum Sign;
  const Seen repeated = repeated_readings(facts);
  const Seen said = facts.shown(telemetry_call) ? facts.shown(frozen) : Seen();
  const Seen old_library = facts.seen(smi_release).where([&](const Sighting& one) {
    return one.value.starts_with("6.0") && facts.has(gpu::Vendor::amd);
  });
  const Gpus stalled = facts.gpus_where(
      [](const Gpu& gpu) { return gpu.state && gpu.state->reading(Metric::energy).lacks(Why::stalled); });
  if ((!repeated && !said && !old_library && stalled.empty()) || is_only(facts, gpu::Vendor::nvidia)) {
    return {};
  }
  const auto releases = rocm_releases(facts);
  const bool is_newer = !releases.empty() && std::ranges::all_of(releases, [](catalog::Release one) {
    return one >= catalog::Release{6, 1, 0};
  });
  Finding finding(
      "stale-telemetry",
      repeated || said ? "The readings repeat while the GPU works, so they are not what it draws now."
      : old_library    ? "This AMD SMI gives a process the same power and energy for as long as it runs."
                       : formatted("The energy counter of {} has stopped.", names_of(stalled)),
      mentioning(repeated, "energy|counter_resolution") || (said && repeated) || (!repeated && !said)
          ? Basis::inferred
          : Basis::fitting);
  finding.of(gpu::Vendor::amd).quoting(said + repeated + old_library);
  for (const Gpu* gpu : stalled) {
    finding.quoting({gpu->state->folder + "/gpu_metrics", 0, std::string(about(Why::stalled).text)});
  }
  return finding.tagged("counter", !old_library && (is_newer || (!repeated && !said)))
      .advice_unless(repeated || said);
}

}  // namespace

std::span<const Rule> running_rules() {
  static constexpr auto rules = std::to_array<Rule>(
      {gpu_hang_reset, firmware_regression, kernel_runtime_mismatch, apu_memory_limit, iommu_not_passthrough,
       numa_balancing_on, ipc_mode_mismatch, ipc_on_vmm, stale_telemetry});
  return rules;
}

}  // namespace keel::doctor
