// Why a program is not let near a GPU that has its driver.
#include "base/strings.hpp"
#include "doctor/questions.hpp"
#include "doctor/rules.hpp"

namespace keel::doctor {
namespace {

// A job is often given only some of the GPUs, so render nodes count only if all are refused.
Seen nodes_refused(const Facts& facts) {
  const Seen all = facts.seen(Sign::node_refused);
  const auto node = [&](const std::string& path) {
    return all.where([&](const Sighting& one) { return word_of(one, 0) == path; });
  };
  Seen refused;
  if (is_in_use(facts, gpu::Vendor::amd)) {
    bool any_open = false;
    for (const Gpu& gpu : facts.gpus) {
      if (!gpu.is_amd() || !gpu.state || !gpu.state->render_minor) continue;
      const Seen own = node(formatted("/dev/dri/renderD{}", *gpu.state->render_minor));
      any_open |= !own;
      refused = refused + own;
    }
    refused = node("/dev/kfd") + (any_open ? Seen() : refused);
  }
  if (!is_in_use(facts, gpu::Vendor::nvidia)) return refused;
  return refused + node("/dev/nvidiactl").where([&](const Sighting& one) {
    return word_of(one, 1) != "EPERM" || !facts.in_container();
  });
}

void describe_refusal(Finding& finding, const Sighting& refusal) {
  const std::string_view mode = word_of(refusal, 2);
  const std::string_view standing = word_of(refusal, 4);
  const bool group_may = mode.size() >= 3 && mode[mode.size() - 2] >= '6';
  const bool by_rules =
      word_of(refusal, 1) == "EPERM" || mode.ends_with('6') || (standing == "held" && group_may);
  finding.with("node", word_of(refusal, 0))
      .with("gid", word_of(refusal, 3))
      .with("group", word_of(refusal, 5));
  finding.tagged(by_rules ? "rules" : !group_may || word_of(refusal, 3) == "0" ? "mode" : standing);
}

// The output of `ls -l` beside that of `id`.
Seen shows_group_not_held(const Facts& facts) {
  const Seen held = facts.shown(Sign::group_list);
  const Seen nodes = facts.shown(Sign::node_listing).where([&](const Sighting& node) {
    return held && !contains(held.value(), node.value);
  });
  return nodes ? nodes + held : nodes;
}

Found kfd_permission(const Facts& facts) {
  using enum Sign;
  if (is_on_wsl(facts)) return {};
  const Seen refused = nodes_refused(facts);
  // rocminfo speaks of groups whatever the error was.
  const Seen said =
      facts.shown(node_denied) + (facts.shown(kfd_absent, kfd_refused) && !facts.shown(node_denied)
                                      ? Seen()
                                      : facts.shown(not_in_group));
  const Seen as_root =
      facts.shown(works_as_root) + (finds_no_gpu(facts) ? shows_group_not_held(facts) : Seen());
  if (!refused && !said && !as_root) return {};
  Finding finding("kfd-permission",
                  facts.in_container() ? "The process in the container may not open the GPU's device files."
                                       : "You may not open the GPU's device files, so programs find no GPU.",
                  refused || said ? Basis::stated : Basis::inferred);
  if (refused) describe_refusal(finding, **refused.begin());
  // Nobody should join root's group for a GPU.
  if (!refused && facts.shown(node_listing).valued("root")) finding.tagged("mode");
  return finding
      .of(mentioning(refused, "kfd") || !refused ? vendor_behind(facts, said)
          : contains(refused.value(), "nvidia")  ? gpu::Vendor::nvidia
                                                 : gpu::Vendor::amd)
      .quoting(said + refused + as_root);
}

Found amd_nodes_absent(const Facts& facts) {
  using enum Sign;
  const Seen in_state = is_in_use(facts, gpu::Vendor::amd) ? facts.seen(node_absent) : Seen();
  Seen said = facts.shown(kfd_absent);
  const bool by_daemon = static_cast<bool>(mentioning(said, "custom device|daemon|error: stat "));
  const bool is_unloaded =
      !is_on_wsl(facts) &&
      (facts.shown(amd_unloaded, init_failed, dkms_failed, key_rejected) || !unbound_gpus(facts).empty());
  if (is_unloaded || (!by_daemon && !facts.in_container() && !facts.shown(rock_loaded))) said = {};
  if (!in_state && !said) return {};
  Finding finding("container-no-devices",
                  by_daemon ? "The machine that Docker runs on has no /dev/kfd to pass in."
                  : facts.in_container() || !facts.has_machine
                      ? "The driver runs, but the container was not given the GPU's device files."
                      : "The driver runs, but the GPU's device files are not in /dev.");
  return finding.of(gpu::Vendor::amd)
      .quoting(said + in_state + (said ? facts.shown(rock_loaded, container_run) : Seen()))
      .tagged("daemon", by_daemon)
      .tagged("host", in_state && !facts.in_container() && !said)
      .tagged("state", static_cast<bool>(in_state));
}

Found container_no_devices(const Facts& facts) {
  using enum Sign;
  if (Found found = amd_nodes_absent(facts)) return found;
  const Seen said = facts.shown(no_passthrough);
  const Seen no_driver_library = facts.shown(library_absent).where([&](const Sighting& one) {
    return (one.value.starts_with("libcuda.so") || one.value.starts_with("libnvidia-ml")) &&
           facts.in_container() && !is_only(facts, gpu::Vendor::amd);
  });
  const Seen failures =
      facts.shown(no_device, only_processor, no_nvidia_driver, out_of_resources, cuda_too_old) +
      no_driver_library +
      (mentioning(facts.shown(container_run), "/dev/kfd") ? facts.shown(trouble) : Seen());
  const Gpus unread = facts.gpus_where([&](const Gpu& gpu) {
    return !gpu.is_amd() && is_driven(facts, gpu) && gpu.state->silent == Why::no_library;
  });
  const bool is_bare = facts.in_container() && !unread.empty() && is_in_use(facts, gpu::Vendor::nvidia) &&
                       !facts.seen(nvml_mismatch, node_refused) && !facts.seen(stack).valued("cuda");
  const bool is_hinted = (facts.shown(container_run) && failures) || no_driver_library;
  if (!said && !is_bare && !is_hinted) return {};
  Finding finding("container-no-devices", "The container was started without access to the GPU.",
                  said || is_bare ? Basis::stated : Basis::fitting);
  if (is_bare) finding.quoting({"NVML", 0, "is not in this container, though the host's driver has a GPU"});
  return finding
      .of(is_only(facts, gpu::Vendor::amd) ? gpu::Vendor::amd
          : said || is_bare                ? gpu::Vendor::nvidia
                                           : vendor_behind(facts, failures))
      .quoting(said + facts.shown(container_run) + failures);
}

bool hides_all_on_purpose(const Sighting& mask) {
  return assigned_value(mask).empty() || assigned_value(mask) == "-1";
}

// Whether the second mask begins beyond what the first leaves.
bool overshoots(const Seen& first, const Seen& second) {
  return static_cast<bool>(second.where([&](const Sighting& later) {
    const auto indices = split(assigned_value(later), ',');
    return static_cast<bool>(first.where([&](const Sighting& earlier) {
      const std::size_t left = split(assigned_value(earlier), ',').size();
      return std::ranges::any_of(indices,
                                 [&](std::string_view index) { return parse_unsigned(index) >= left; });
    }));
  }));
}

Found visible_devices_conflict(const Facts& facts) {
  using enum Sign;
  const Seen lower = is_only(facts, gpu::Vendor::nvidia) ? Seen() : facts.settings("ROCR_VISIBLE_DEVICES");
  const Seen upper = (is_only(facts, gpu::Vendor::nvidia) ? Seen() : facts.settings("HIP_VISIBLE_DEVICES")) +
                     facts.settings("CUDA_VISIBLE_DEVICES");
  const Seen masks = lower + upper;
  const Seen failures = facts.shown(no_device, bad_ordinal);
  if (const Seen said = facts.shown(masks_clash)) {
    const bool is_stacked = overshoots(lower, upper);
    return Finding("visible-devices-conflict",
                   "Several variables choose GPUs, and the program refuses their combination.")
        .quoting(said + masks)
        .tagged(is_stacked ? "stacked" : "refused");
  }
  const bool none_left =
      std::ranges::none_of(facts.gpus, &Gpu::listed) &&
      std::ranges::any_of(facts.gpus, [](const Gpu& gpu) { return gpu.state && gpu.state->reachable; });
  const Seen emptied = masks.where(hides_all_on_purpose);
  const bool is_stacked = overshoots(lower, upper) && !emptied;
  const auto is_past_the_first = [](const Sighting& one) { return parse_unsigned(assigned_value(one)) > 0; };
  const bool has_one_gpu = facts.gpus.size() == 1 && !facts.shown(multi_gpu);
  const bool by_text = failures && masks.shown() &&
                       (is_stacked || emptied || (lower && upper) ||
                        (has_one_gpu && masks.where(is_past_the_first).size() == masks.size()));
  if (!(none_left && masks.in_state()) && !by_text) return {};
  const std::size_t reachable =
      facts.gpus_where([](const Gpu& gpu) { return gpu.is_amd() && gpu.state && gpu.state->reachable; })
          .size();
  const Seen beyond = lower.in_state().where([&](const Sighting& one) {
    std::string_view indices = assigned_value(one);
    return parse_unsigned(take_until(indices, ',')) >= reachable;
  });
  const bool are_both = lower && upper && !emptied && !beyond;
  const std::string mask = (emptied ? emptied : beyond ? beyond : upper ? upper : lower).value();
  const std::string variable = mask.substr(0, mask.find('='));
  Finding finding(
      "visible-devices-conflict",
      are_both
          ? formatted(
                "{} counts from 0 among the GPUs that ROCR_VISIBLE_DEVICES leaves, and {}.", variable,
                is_stacked ? "so names one that is not there" : "some programs find none when both are set")
          : formatted("{} hides every GPU from programs.", variable),
      none_left               ? Basis::stated
      : is_stacked || emptied ? Basis::inferred
                              : Basis::fitting);
  return finding.quoting(masks + failures)
      .with("variable", variable)
      .tagged("stacked", are_both)
      .advice_unless(failures || !emptied);
}

Found pcie_atomics_missing(const Facts& facts) {
  using enum Sign;
  const Seen checked_kernels = checked_for(facts, "pcie-atomics-missing");
  const Seen said = facts.shown(hostcall_refused, kfd_skipped);
  const Seen absent = facts.seen(atomics_absent, kfd_skipped);
  const bool is_refused = facts.seen(kfd_skipped) || std::ranges::any_of(facts.gpus, [](const Gpu& gpu) {
                            return gpu.state ? gpu.state->left_out_by_kfd : gpu.target.starts_with("gfx8");
                          });
  const Seen failures = facts.shown(illegal_state) + (absent && is_refused ? finds_no_gpu(facts) : Seen());
  if (!said && !absent && !checked_kernels && (!failures || facts.has_machine)) return {};
  if (facts.has_machine && !said && !failures && !checked_kernels && !is_in_use(facts, gpu::Vendor::amd)) {
    return {};
  }
  Finding finding("pcie-atomics-missing",
                  is_refused ? "The path from the processor to the GPU has no PCIe atomics, and the compute "
                               "driver refuses this GPU without them."
                             : "The path from the processor to the GPU has no PCIe atomics, so kernels that "
                               "use hostcall (printf, assert, malloc) fail.",
                  said     ? Basis::stated
                  : absent ? Basis::inferred
                           : Basis::fitting);
  for (const std::string& remedy : facts.atomics_remedies) finding.fix.push_back({remedy, {}});
  return finding.of(gpu::Vendor::amd)
      .quoting(said + failures + absent + checked_kernels)
      .tagged("refused", is_refused)
      .tagged("remedies", !finding.fix.empty())
      .advice_unless(said || failures || check_is_fatal(facts, checked_kernels));
}

}  // namespace

std::span<const Rule> access_rules() {
  static constexpr auto rules = std::to_array<Rule>(
      {kfd_permission, container_no_devices, visible_devices_conflict, pcie_atomics_missing});
  return rules;
}

}  // namespace keel::doctor
