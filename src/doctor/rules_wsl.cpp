// AMD GPUs on WSL, which has /dev/dxg in place of amdgpu.
#include "doctor/questions.hpp"
#include "doctor/rules.hpp"

namespace keel::doctor {
namespace {

bool is_amd_on_wsl(const Facts& facts) { return is_on_wsl(facts) && !is_only(facts, gpu::Vendor::nvidia); }

// AMD's list for WSL begins with RDNA3's larger chips.
bool predates_wsl_support(const Gpu& gpu) {
  return gpu.is_amd() && !gpu.listed &&
         (gpu.target.size() == 6 || gpu.target.starts_with("gfx10") || gpu.target == "gfx1102" ||
          gpu.target == "gfx1103");
}

Found wsl_unsupported_gpu(const Facts& facts) {
  using enum Sign;
  const Seen said = facts.shown(wsl_no_adapter) +
                    (is_amd_on_wsl(facts) ? facts.shown(hsa_init_failed, only_processor) : Seen());
  const Seen runtime = facts.gpus.empty() ? facts.seen(hsa_with_dxg) : Seen();
  const bool is_off_the_list = is_amd_on_wsl(facts) && !facts.gpus.empty() &&
                               std::ranges::all_of(facts.gpus, predates_wsl_support) &&
                               !facts.shown(runtime_works);
  const Seen failures = is_off_the_list ? facts.shown(no_device, out_of_resources, amd_unloaded) : Seen();
  const bool lists_one =
      std::ranges::any_of(facts.gpus, [](const Gpu& gpu) { return gpu.listed && !gpu.apu; });
  // It says so of a built-in GPU too, and goes on with the card.
  if ((!said && !runtime && !failures) || (lists_one && !facts.shown(hsa_init_failed))) return {};
  Finding finding("wsl-unsupported-gpu",
                  "ROCm for WSL does not take this GPU, or this version of its Windows driver.",
                  said ? Basis::stated : Basis::inferred);
  finding.of(gpu::Vendor::amd).quoting(said + failures + runtime + (runtime ? facts.seen(no_gpu) : Seen()));
  return failures ? finding.quoting(facts.gpus[0].evidence) : finding;
}

Found wsl_runtime_mismatch(const Facts& facts) {
  using enum Sign;
  if (!is_amd_on_wsl(facts) || facts.seen(hsa_with_dxg)) return {};
  const Seen native = facts.seen(hsa_without_dxg);
  const Seen wants_kfd =
      facts.shown(amd_unloaded) +
      (facts.in_container() || facts.shown(runtime_works) ? Seen() : facts.shown(kfd_absent));
  const Seen failures = facts.shown(no_device) + wants_kfd;
  const bool works_outside = facts.shown(wsl_runtime, runtime_works) ||
                             mentioning(facts.shown(torch_build), "+rocm") ||
                             std::ranges::any_of(facts.gpus, &Gpu::listed);
  if (!native && !wants_kfd && !(failures && works_outside)) return {};
  Finding finding(
      "wsl-runtime-mismatch",
      "The program loads an HSA runtime for native Linux, which looks for /dev/kfd and finds no GPU on WSL.",
      native ? Basis::stated : Basis::fitting);
  return finding.of(gpu::Vendor::amd)
      .quoting(native + failures + facts.shown(wsl_runtime, runtime_works))
      .tagged("variable", native.value() == "variable");
}

Found wsl_no_smi(const Facts& facts) {
  const Seen said = facts.shown(Sign::smi_no_driver);
  const Gpus unread =
      facts.gpus_where([](const Gpu& gpu) { return gpu.state && gpu.state->silent == Why::no_amd_smi; });
  if (!is_amd_on_wsl(facts) || (!said && unread.empty())) return {};
  Finding finding("wsl-no-smi",
                  "WSL has no amdgpu driver, so SMI tools, and programs that find GPUs through them, fail. "
                  "Compute does not need it.");
  finding.of(gpu::Vendor::amd).quoting(said);
  for (const Gpu* gpu : unread) finding.quoting({"gpukeel list", 0, gpu->called() + " gives no readings"});
  // Beside a runtime that finds no GPU, this is the lesser matter.
  return finding.advice_unless(said && !facts.shown(Sign::no_device, Sign::amd_unloaded));
}

Found wsl_no_bdf(const Facts& facts) {
  const Seen said = facts.shown(Sign::no_bdf);
  const Gpus nameless =
      facts.gpus_where([&](const Gpu& gpu) { return gpu.state && gpu.is_amd() && !gpu.address; });
  if (!is_amd_on_wsl(facts) || (!said && nameless.empty())) return {};
  Finding finding(
      "wsl-no-bdf",
      "On WSL the GPU has no PCI address, and programs that match HIP's devices to AMD SMI's by it give up.");
  finding.of(gpu::Vendor::amd).quoting(said);
  for (const Gpu* gpu : nameless) finding.quoting({"gpukeel map", 0, gpu->called() + " has no address"});
  return finding.advice_unless(static_cast<bool>(said));
}

}  // namespace

std::span<const Rule> wsl_rules() {
  static constexpr auto rules =
      std::to_array<Rule>({wsl_unsupported_gpu, wsl_runtime_mismatch, wsl_no_smi, wsl_no_bdf});
  return rules;
}

}  // namespace keel::doctor
