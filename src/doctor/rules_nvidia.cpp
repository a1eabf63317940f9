// NVIDIA's driver and what goes with it.
#include "base/strings.hpp"
#include "doctor/questions.hpp"
#include "doctor/rules.hpp"

namespace keel::doctor {
namespace {

// A leftover of NVIDIA's stack on a machine without its GPUs harms no one.
Seen about_nvidia(const Facts& facts, const Seen& seen) {
  return is_only(facts, gpu::Vendor::amd) ? Seen() : facts.has(gpu::Vendor::nvidia) ? seen : seen.shown();
}

Found nvidia_driver_mismatch(const Facts& facts) {
  const Seen lines = about_nvidia(facts, facts.seen(Sign::nvml_mismatch));
  if (!lines) return {};
  return Finding("nvidia-driver-mismatch",
                 "NVIDIA's libraries are of another version than the kernel module that is loaded, as after "
                 "an upgrade without a reboot.")
      .of(gpu::Vendor::nvidia)
      .quoting(lines);
}

Found nvidia_driver_too_old(const Facts& facts) {
  const Seen said =
      about_nvidia(facts, facts.shown(Sign::cuda_too_old)) + checked_for(facts, "nvidia-driver-too-old");
  const auto gpu =
      std::ranges::find_if(facts.gpus, [](const Gpu& one) { return one.state && one.state->cuda; });
  const Seen newer = facts.seen(Sign::torch_build).in_state().where([&](const Sighting& build) {
    const auto needs =
        build.value.starts_with("cu") ? MajorMinor::parse(build.value.substr(2)) : std::nullopt;
    return needs && gpu != facts.gpus.end() && needs->major > gpu->state->cuda->major;
  });
  if (!said && !newer) return {};
  Finding finding("nvidia-driver-too-old",
                  formatted("{} was built with a newer CUDA than the driver supports.",
                            said ? "The program" : "PyTorch"));
  finding.of(gpu::Vendor::nvidia).quoting(said + newer);
  return gpu == facts.gpus.end()
             ? finding
             : finding.quoting({"NVML", 0, "the driver supports CUDA up to " + gpu->state->cuda->text()});
}

Found nvidia_container_lost_gpu(const Facts& facts) {
  const Seen refused = facts.seen(Sign::node_refused).where([](const Sighting& one) {
    return one.value.starts_with("/dev/nvidiactl EPERM");
  });
  const Seen later = is_only(facts, gpu::Vendor::amd) || !mentioning(facts.shown(Sign::no_device), "cuda")
                         ? Seen()
                         : facts.shown(Sign::after_a_while);
  const Seen said = facts.shown(Sign::nvml_unknown) + (later ? later + facts.shown(Sign::no_device) : Seen());
  if (!facts.in_container() || (!refused && !said)) return {};
  return Finding("nvidia-container-lost-gpu",
                 "The container may no longer open the GPUs: its device rules were dropped, as a reload of "
                 "systemd does.",
                 refused ? Basis::stated : Basis::inferred)
      .of(gpu::Vendor::nvidia)
      .quoting(said + refused);
}

Found nvidia_fabric_manager(const Facts& facts) {
  const Seen lines = about_nvidia(facts, facts.seen(Sign::fabric_not_ready, Sign::no_fabric_manager));
  if (!lines) return {};
  return Finding("nvidia-fabric-manager",
                 "CUDA waits for NVIDIA's fabric manager, which is not running or is not of the driver's "
                 "version.")
      .of(gpu::Vendor::nvidia)
      .quoting(lines);
}

}  // namespace

std::span<const Rule> nvidia_rules() {
  static constexpr auto rules = std::to_array<Rule>(
      {nvidia_driver_mismatch, nvidia_driver_too_old, nvidia_container_lost_gpu, nvidia_fabric_manager});
  return rules;
}

}  // namespace keel::doctor
