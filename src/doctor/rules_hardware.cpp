// Faults of the GPU itself, its links and its cooling.
#include "base/strings.hpp"
#include "catalog/embedded.hpp"
#include "catalog/tsv.hpp"
#include "doctor/questions.hpp"
#include "doctor/rules.hpp"

namespace keel::doctor {
namespace {

// No GPU is rated for this at its edge or its junction, so it holds where the sensor's own limit is unknown.
constexpr double hotter_than_any_limit = 111;
constexpr double hot_enough_to_throttle = 90;

std::string_view xid_column(const Sighting& xid, std::string_view column) {
  catalog::Rows rows(catalog::doctor_xids());
  return rows.find(xid.value) ? rows[column] : "";
}

Seen xids_of(const Facts& facts, std::string_view cause) {
  return facts.seen(Sign::xid).where([&](const Sighting& one) { return xid_column(one, "cause") == cause; });
}

Seen at_least(const Seen& seen, double least) {
  return seen.where([&](const Sighting& one) { return parse_real(one.value) >= least; });
}

// The GPUs of which `trouble` has something to say, and its words as evidence.
class Troubled {
 public:
  template <class Trouble>
  Troubled(const Facts& facts, std::string_view command, Trouble trouble) {
    for (const Gpu& gpu : facts.gpus) {
      std::string words = gpu.state ? trouble(gpu, *gpu.state) : "";
      if (words.empty()) continue;
      gpus_.push_back(&gpu);
      evidence_.push_back({formatted("gpukeel {} --gpu {}", command, gpu.state->index), 0, std::move(words)});
    }
  }

  explicit operator bool() const { return !gpus_.empty(); }

  // `problem` has {} for the GPUs.
  Finding finding(std::string_view cause, std::string_view problem, const Facts& facts,
                  const Seen& lines) const {
    Finding made(cause, capitalized(formatted(fmt::runtime(problem), names_of(gpus_))));
    for (const Evidence& one : evidence_) made.quoting(one);
    return made.of(gpus_.empty() ? vendor_behind(facts, lines) : gpus_[0]->vendor).quoting(lines);
  }

 private:
  Gpus gpus_;
  std::vector<Evidence> evidence_;
};

Found ecc_errors(const Facts& facts) {
  const Seen lines =
      facts.seen(Sign::ecc_error) + at_least(facts.seen(Sign::ecc_count), 1) + xids_of(facts, "ecc-errors");
  const Troubled damaged(facts, "info", [](const Gpu&, const GpuState& state) -> std::string {
    std::uint64_t errors = 0;
    for (const gpu::Ecc::Block& block : state.ecc.blocks) {
      errors += block.name.starts_with("xgmi") ? 0 : block.uncorrected.value_or(0);
    }
    if (errors > 0) return formatted("uncorrectable errors: {}", errors);
    if (state.health.pages_unfixable) return "a damaged page or row could not be retired";
    return state.health.pages_pending ? "damaged pages stay in use until the next reset" : "";
  });
  if (lines || damaged) {
    return damaged.finding(
        "ecc-errors", "The memory of {} had errors that could not be corrected, so results may be wrong.",
        facts, lines);
  }
  const Troubled worn(facts, "info", [](const Gpu&, const GpuState& state) {
    return state.health.pages_retired > 0
               ? formatted("retired pages or rows: {}", *state.health.pages_retired)
               : "";
  });
  if (!worn) return {};
  return worn.finding("ecc-errors", "Some memory of {} was retired after earlier errors.", facts, {})
      .tagged("retired")
      .advice_unless(false);
}

// Cards without a bridge have all their links down, and the layout of a board may leave some unused.
Found fabric_link_down(const Facts& facts) {
  const Seen partly_up = facts.shown(Sign::link_active) ? facts.shown(Sign::link_inactive) : Seen();
  const Seen lines = facts.seen(Sign::link_down) + xids_of(facts, "fabric-link-down") + partly_up;
  const Troubled cut_off(facts, "info", [&](const Gpu& gpu, const GpuState& state) -> std::string {
    if (!state.lost_hive_peers.empty()) {
      return formatted("no XGMI link to GPU {}, which is in the same hive", state.lost_hive_peers[0]);
    }
    const auto has_more = [&](const Gpu& other) {
      return other.name == gpu.name && other.state->health.links_up > state.health.links_up;
    };
    const bool is_down =
        state.health.links_down > 0 &&
        (gpu.is_amd() ? state.health.links_up > 0 || state.health.hive > 0
                      : std::ranges::any_of(facts.gpus, has_more) && state.health.links_up > 0);
    if (is_down) {
      return formatted("links down: {}, up: {}", *state.health.links_down, state.health.links_up.value_or(0));
    }
    const auto broken = std::ranges::find_if(state.ecc.blocks, [](const gpu::Ecc::Block& block) {
      return block.name.starts_with("xgmi") && block.uncorrected > 0;
    });
    return broken == state.ecc.blocks.end()
               ? ""
               : formatted("uncorrectable XGMI errors: {}", *broken->uncorrected);
  });
  if (!lines && !cut_off) return {};
  return cut_off.finding("fabric-link-down", "A link between {} and another GPU is down or failing.", facts,
                         lines);
}

Found pcie_link_degraded(const Facts& facts) {
  const Seen said = facts.narrow_links.empty() ? facts.shown(Sign::link_narrow) : Seen();
  if (facts.narrow_links.empty() && !said) return {};
  const auto is_bad = [](const NarrowLink& link) { return !link.may_be_idle && link.now * 2 < link.best; };
  const Gpus gpus = facts.gpus_where([&](const Gpu& gpu) {
    return gpu.address && std::ranges::count(facts.narrow_links, gpu.address, &NarrowLink::address) > 0;
  });
  Finding finding(
      "pcie-link-degraded",
      formatted("The PCIe link of {} uses fewer lanes than it has, so copies are slower.", names_of(gpus)),
      Basis::inferred);
  for (const NarrowLink& link : facts.narrow_links) finding.quoting(link.evidence);
  // In a text about another failure, it is a side matter.
  const bool is_the_matter =
      facts.has_machine || facts.failures_shown().size() == facts.shown(Sign::trouble, Sign::hang).size();
  // Laptops and many boards wire half the lanes by design.
  return finding.quoting(said).advice_unless(is_the_matter &&
                                             (said || std::ranges::any_of(facts.narrow_links, is_bad)));
}

Found overheating(const Facts& facts) {
  const Seen lines = facts.seen(Sign::too_hot) +
                     at_least(facts.shown(Sign::temperature),
                              facts.shown(Sign::throttling) ? hot_enough_to_throttle : hotter_than_any_limit)
                         .where([](const Sighting& one) {
                           return parse_real(one.value) < 200;  // A sensor that is off reads 511 or 65535.
                         });
  const Troubled hot(facts, "metric", [](const Gpu&, const GpuState& state) -> std::string {
    const bool throttles = state.reading(Metric::throttle_thermal).value() > 0;
    for (const Metric metric :
         {Metric::temperature_hotspot, Metric::temperature_memory, Metric::temperature_edge}) {
      const Reading now = state.reading(metric);
      const auto known = state.health.critical_temperatures.find(metric);
      const double limit =
          known == state.health.critical_temperatures.end() ? hotter_than_any_limit : known->second;
      if (now && now.value() >= limit - (throttles ? 5 : 0)) {
        return formatted("{} is {:.0f} C{}{}", about(metric).name, now.value(),
                         limit == hotter_than_any_limit ? "" : formatted(", and its limit {:.0f} C", limit),
                         throttles ? "; the GPU is throttling" : "");
      }
    }
    return "";
  });
  if (!lines && !hot) return {};
  return hot.finding("overheating", "{} reached the temperature at which it slows down or shuts off.", facts,
                     lines);
}

Found nvidia_xid(const Facts& facts) {
  const Seen all = xids_of(facts, "");
  const Seen grave = all.where([](const Sighting& one) {
    return xid_column(one, "kind") != "program" && xid_column(one, "kind") != "notice";
  });
  if (!all) return {};
  const Sighting& first = **(grave ? grave : all).begin();
  const std::string_view meaning = xid_column(first, "meaning");
  Finding finding("nvidia-xid", formatted("NVIDIA's driver reported Xid {}{}{}.", first.value.substr(0, 4),
                                          meaning.empty() ? "" : ": ", meaning));
  return finding.of(gpu::Vendor::nvidia)
      .quoting(grave + all)
      .tagged(xid_column(first, "kind"))
      .advice_unless(static_cast<bool>(grave));
}

Found vram_leaked(const Facts& facts) {
  using enum Sign;
  const Gpus leaking = leaking_gpus(facts);
  const Troubled held(facts, "ps", [&](const Gpu& gpu, const GpuState& state) {
    return std::ranges::count(leaking, &gpu) > 0
               ? formatted("{:.1f} GiB in use, and no process",
                           state.reading(Metric::memory_used).value() / (1U << 30U))
               : "";
  });
  // In a container, nvidia-smi shows no process at all.
  const Seen in_table =
      facts.in_container() || is_on_wsl(facts) ? Seen() : at_least(facts.shown(memory_held), 20);
  const Seen kept = facts.shown(no_process) ? facts.shown(memory_kept) + in_table : Seen();
  if (!kept && !held) return {};
  Finding finding = held.finding("vram-leaked", "Memory of {} is in use, though no process holds it.", facts,
                                 kept + (kept ? facts.shown(no_process) : Seen()));
  finding.basis = held ? Basis::stated : Basis::fitting;
  return finding;
}

Found gpu_missing(const Facts& facts) {
  if (!has_too_few_gpus(facts)) return {};
  const Gpus usable = usable_gpus(facts);
  Finding finding("gpu-missing",
                  formatted("Of {} expected GPUs, {} {} there with a driver for compute.",
                            *facts.expected_gpus, usable.size(), usable.size() == 1 ? "is" : "are"),
                  Basis::inferred);
  std::vector<std::string> addresses;
  for (const Gpu* gpu : usable) addresses.push_back(gpu->address ? gpu->address->text() : gpu->name);
  return finding.quoting({"gpukeel list", 0, addresses.empty() ? "none" : join(addresses, ", ")});
}

Found gpu_not_responding(const Facts& facts) {
  const Seen lines = facts.seen(Sign::gpu_silent);
  const Troubled silent(facts, "list", [&](const Gpu& gpu, const GpuState& state) {
    const bool is_dead =
        state.silent == Why::timed_out || state.silent == Why::gone || state.silent == Why::in_reset;
    return is_dead && is_driven(facts, gpu) ? std::string(about(*state.silent).text) : "";
  });
  if (!lines && !silent) return {};
  return silent.finding("gpu-not-responding", "The driver gets no answer from {}.", facts, lines);
}

Found probe_failure(const Facts& facts) {
  const Seen lines = facts.seen(Sign::probe_failed);
  if (!lines) return {};
  const bool only_pairs = lines.valued("pair").size() == lines.size();
  return Finding("probe-failed",
                 only_pairs ? "Memory cannot be copied from one GPU to another."
                            : "The runtime cannot do the simplest work on a GPU.",
                 Basis::fitting)
      .quoting(lines)
      .tagged("pair", only_pairs);
}

}  // namespace

std::span<const Rule> hardware_rules() {
  static constexpr auto rules =
      std::to_array<Rule>({ecc_errors, fabric_link_down, pcie_link_degraded, overheating, nvidia_xid,
                           vram_leaked, gpu_missing, gpu_not_responding, probe_failure});
  return rules;
}

}  // namespace keel::doctor
