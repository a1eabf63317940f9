// Whether there is code that suits the GPU.
#include "base/strings.hpp"
#include "catalog/generations.hpp"
#include "catalog/library_support.hpp"
#include "catalog/stacks.hpp"
#include "catalog/targets.hpp"
#include "doctor/questions.hpp"
#include "doctor/rules.hpp"
#include "doctor/text_gpus.hpp"
#include "fit/device.hpp"

namespace keel::doctor {
namespace {

// The target that the lines name, or that of the GPU which they must be about.
std::string target_meant(const Facts& facts, const Seen& lines, gpu::Vendor vendor) {
  for (const Sighting* line : lines) {
    if (line->sign != Sign::checked && !targets_in(line->value).empty()) return line->value;
    const auto index = line->sign == Sign::checked ? parse_unsigned(word_of(*line, 1)) : std::nullopt;
    if (index && *index < facts.gpus.size()) return facts.gpus[*index].target;
  }
  const Gpus gpus = vendor == gpu::Vendor::amd
                        ? working_gpus(facts)
                        : facts.gpus_where([](const Gpu& gpu) { return !gpu.is_amd(); });
  const bool are_alike =
      std::ranges::all_of(gpus, [&](const Gpu* gpu) { return gpu->target == gpus[0]->target; });
  return gpus.empty() || !are_alike ? "" : gpus[0]->target;
}

// Builds have the first target of a family, if any.
std::string safe_override(std::string_view target, std::string_view available = "") {
  for (const catalog::Pose& pose : catalog::safe_poses(target)) {
    const bool is_there =
        available.empty() ? pose.target < target : std::ranges::count(split(available, ','), pose.target) > 0;
    if (const auto known = catalog::find_target(pose.target); known && is_there) {
      return std::string(known->version);
    }
  }
  return "";
}

void add_target(Finding& finding, const Facts& facts, const Seen& lines, const std::string& target,
                std::string_view available = "") {
  finding.with("target", target);
  if (const Seen checked = lines.where([](const Sighting& one) { return one.sign == Sign::checked; })) {
    finding.with("override", word_of(**checked.begin(), 3));
  } else if (!facts.settings("HSA_OVERRIDE_GFX_VERSION")) {
    finding.with("override", safe_override(target, available));
  }
}

std::string_view or_this_gpu(const std::string& target) {
  return target.empty() ? std::string_view("this GPU") : target;
}

bool is_commonly_built(std::string_view target) {
  constexpr auto common =
      std::to_array<std::string_view>({"gfx906", "gfx908", "gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100",
                                       "gfx1101", "gfx1102", "gfx1200", "gfx1201"});
  return std::ranges::count(common, target) > 0;
}

// HIP crashes where it has no code, and says so only with its log on.
Found crash_on_rare_target(const Facts& facts) {
  const Gpus gpus = working_gpus(facts);
  if (facts.has_machine || gpus.size() != 1 || !facts.shown(Sign::crash) || !facts.shown(Sign::hip_frame)) {
    return {};
  }
  const std::string& target = gpus[0]->target;
  if (is_commonly_built(target) || target.starts_with("gfx115") || target_seen(facts, *gpus[0]) != target) {
    return {};
  }
  Finding finding(
      "no-code-for-target",
      formatted("The program crashes in HIP, as it does without code for the GPU, and few builds have {}.",
                target),
      Basis::fitting);
  add_target(finding.of(gpu::Vendor::amd), facts, {}, target);
  return finding.quoting(facts.shown(Sign::crash, Sign::hip_frame)).quoting(gpus[0]->evidence);
}

Found no_code_for_target(const Facts& facts) {
  const Seen checked = checked_for(facts, "no-code-for-target");
  const Seen said =
      facts.shown(Sign::no_code) + (facts.settings("HSA_OVERRIDE_GFX_VERSION")
                                        ? Seen()
                                        : mentioning(facts.shown(Sign::wrong_isa), "invalid_isa"));
  const Seen lines = said + checked;
  const gpu::Vendor vendor = vendor_behind(facts, lines);
  const std::string target = target_meant(facts, lines, vendor);
  const Seen lists = facts.shown(Sign::target_list);
  const Gpus gpus = working_gpus(facts);
  const auto is_in_a_list = [&](const Gpu* gpu) {
    return static_cast<bool>(
        lists.where([&](const Sighting& list) { return contains(list.value, target_seen(facts, *gpu)); }));
  };
  const bool is_left_out =
      lists && contains(lists.value(), "gfx") && !gpus.empty() && std::ranges::none_of(gpus, is_in_a_list);
  const Seen failures = facts.shown(Sign::crash, Sign::no_device, Sign::trouble);
  if (!lines && !(is_left_out && failures)) return crash_on_rare_target(facts);
  Finding finding("no-code-for-target",
                  formatted("The program, or a library of it, was not built for {}.", or_this_gpu(target)),
                  lines ? Basis::stated : Basis::inferred);
  finding.of(vendor).quoting(lines + lists).quoting(lines ? Seen() : failures);
  add_target(finding, facts, lines, target, lists.value());
  return finding.advice_unless(!checked || said || check_is_fatal(facts, checked));
}

Found blas_kernels_missing(const Facts& facts) {
  const Gpus gpus = working_gpus(facts);
  const bool has_card = !gpus.empty() && !gpus[0]->apu;
  // Ollama says so of a built-in GPU too, and goes on with the card.
  const Seen shown = facts.shown(Sign::no_tensile).where([&](const Sighting& one) {
    return !has_card || !is_apu_target(one.value) || contains(one.evidence.quote, "Tensile");
  });
  const Seen checked = checked_for(facts, "blas-kernels-missing");
  const Seen copies = facts.seen(Sign::blas_targets);
  Gpus left_out;
  const Seen lacking = copies.where([&](const Sighting& copy) {
    const std::size_t before = left_out.size();
    std::ranges::copy_if(gpus, std::back_inserter(left_out), [&](const Gpu* gpu) {
      return std::ranges::count(split(copy.value, ','), target_seen(facts, *gpu)) == 0;
    });
    return left_out.size() > before;
  });
  if (!shown && !checked && !lacking) return {};
  const std::string target =
      shown || checked ? target_meant(facts, shown + checked, gpu::Vendor::amd) : left_out[0]->target;
  Finding finding("blas-kernels-missing",
                  formatted("This rocBLAS has no kernels for {}, so the first matrix multiply aborts.",
                            or_this_gpu(target)));
  finding.of(gpu::Vendor::amd).quoting(shown + checked + lacking);
  add_target(finding, facts, checked, target, lacking.value());
  return finding.advice_unless(shown || check_is_fatal(facts, checked) ||
                               (lacking && left_out.size() == copies.size() * gpus.size()));
}

bool shows_one_gpu_chosen(const Facts& facts) {
  const Seen masks = facts.settings("ROCR_VISIBLE_DEVICES") + facts.settings("HIP_VISIBLE_DEVICES") +
                     facts.settings("CUDA_VISIBLE_DEVICES");
  return static_cast<bool>(masks.shown().where(
      [](const Sighting& one) { return parse_unsigned(assigned_value(one)).has_value(); }));
}

Found igpu_selected(const Facts& facts) {
  using enum Sign;
  const Gpus cards = working_gpus(facts);
  const Gpus built_in = facts.gpus_where(
      [&](const Gpu& gpu) { return gpu.is_amd() && gpu.apu && (gpu.listed || !facts.has_machine); });
  if (cards.empty() || cards[0]->apu) return {};
  const bool crashes = (facts.shown(crash) || mentioning(facts.shown(trouble), "crash")) &&
                       is_commonly_built(cards[0]->target) && !shows_one_gpu_chosen(facts);
  const Seen told = crashes                  ? facts.shown(igpu_used)
                    : facts.failures_shown() ? facts.shown(igpu_used).valued("used")
                                             : Seen();
  if (built_in.empty()) {
    if (!told || facts.has_machine) return {};
    return Finding("igpu-selected",
                   formatted("The processor has a built-in GPU, which a program may take in place of {}.",
                             names_of(cards)),
                   Basis::fitting)
        .of(gpu::Vendor::amd)
        .quoting(told);
  }
  const Gpu& small = *built_in[0];
  const Seen lacks_code = facts.shown(no_code) + mentioning(facts.shown(no_tensile), "tensile") +
                          checked_for(facts, "no-code-for-target") +
                          checked_for(facts, "blas-kernels-missing");
  const auto about = [&](const Gpu& gpu) {
    return lacks_code.where([&](const Sighting& one) {
      return one.sign == checked ? parse_unsigned(word_of(one, 1)) == gpu.state->index
                                 : one.value == gpu.target;
    });
  };
  if (std::ranges::any_of(cards, [&](const Gpu* card) { return static_cast<bool>(about(*card)); })) return {};
  const Seen named = about(small);
  const Seen failures = lacks_code + facts.shown(crash, memory_fault, wrong_isa);
  // rocminfo lists a GPU that HIP_VISIBLE_DEVICES hides, and a program's own log does not.
  const bool is_hidden =
      (!small.listed || small.evidence.quote.starts_with("Name:")) && shows_one_gpu_chosen(facts);
  const bool could_be_it = failures && !is_hidden && is_commonly_built(target_seen(facts, *cards[0]));
  if (!named && !could_be_it && !told) return {};
  Finding finding("igpu-selected",
                  formatted("The processor's built-in GPU ({}) is visible beside {}, and {}.", small.target,
                            names_of(cards),
                            named ? "the program has no code for it"
                                  : "a program that uses it without code for it fails like this"),
                  named        ? Basis::stated
                  : lacks_code ? Basis::inferred
                               : Basis::fitting);
  std::vector<std::string> selectors;
  for (const Gpu* card : cards) {
    if (card->state && card->state->selector) selectors.push_back(*card->state->selector);
  }
  return finding.of(gpu::Vendor::amd)
      .quoting(small.evidence)
      .quoting(told + (named ? named : failures))
      .with("selector", join(selectors, ","));
}

bool are_one_family(std::string_view first, std::string_view second) {
  const auto one = catalog::find_target(first);
  const auto other = catalog::find_target(second);
  return (first.starts_with("gfx11") && second.starts_with("gfx11")) ||
         (one && other && one->family == other->family);
}

Found malformed_override(const Facts& facts) {
  const Seen all = facts.seen(Sign::setting).where([&](const Sighting& one) {
    // Some releases take an empty value for none, and others do not start.
    return one.value.starts_with("HSA_OVERRIDE_GFX_VERSION") &&
           (!assigned_value(one).empty() || finds_no_gpu(facts));
  });
  const Seen malformed =
      all.where([](const Sighting& one) { return !fit::parse_override(assigned_value(one)); });
  const Seen said = facts.shown(Sign::override_invalid);
  const bool counts = facts.has_machine ? malformed && is_in_use(facts, gpu::Vendor::amd)
                                        : malformed && malformed.size() == all.size();
  if (!said && !counts) return {};
  Finding finding("gfx-override-wrong",
                  "The runtime cannot read the override, which must be three numbers such as 10.3.0, and "
                  "does not start.");
  const std::string setting = malformed.value();
  return finding.quoting(said + malformed).with("variable", setting.substr(0, setting.find('=')));
}

Found misfit_override(const Facts& facts) {
  using enum Sign;
  const Gpu* worst = nullptr;
  catalog::Pose pose;
  // A text may name GPUs that the override is not meant for, and values that were only tried.
  for (const Gpu& gpu : facts.has_machine ? std::vector<Gpu>() : facts.gpus) {
    for (const Sighting* one : gpu.is_amd() && gpu.reported.empty() ? overrides_for(facts, gpu) : Seen()) {
      const std::string posed = fit::parse_override(assigned_value(*one)).value_or("");
      if (posed == gpu.target || catalog::judge_pose(gpu.target, posed).safety < catalog::Safety::unsafe) {
        return {};
      }
    }
  }
  for (const Gpu* gpu : working_gpus(facts)) {
    const std::string posed = target_seen(facts, *gpu);
    if (posed == gpu->target) continue;
    const catalog::Pose judged = catalog::judge_pose(gpu->target, posed);
    if (judged.safety >= catalog::Safety::unsafe && (worst == nullptr || judged.safety > pose.safety)) {
      worst = gpu;
      pose = judged;
    }
  }
  if (worst == nullptr) return {};
  const bool is_neighbour = are_one_family(worst->target, pose.target);
  const Seen failures = facts.shown(memory_fault, wrong_isa, gpu_hang, crash);
  const bool fits = static_cast<bool>(facts.shown(memory_fault, wrong_isa));
  Finding finding("gfx-override-wrong",
                  formatted("{} is {}, and HSA_OVERRIDE_GFX_VERSION makes it pose as {}: {}.",
                            capitalized(worst->called()), worst->target, pose.target, pose.why),
                  is_neighbour && fits ? Basis::fitting : Basis::inferred);
  const std::string assigned = overrides_for(facts, *worst).value();
  finding.quoting(overrides_for(facts, *worst)).quoting(worst->evidence).quoting(failures);
  finding.with("variable", assigned.substr(0, assigned.find('=')))
      .with("target", worst->target)
      .with("override", safe_override(worst->target));
  return finding.advice_unless(!is_neighbour || fits);
}

Found gfx_override_wrong(const Facts& facts) {
  Found found = malformed_override(facts);
  if (!found) found = misfit_override(facts);
  if (found) found->of(gpu::Vendor::amd).with("variable", "HSA_OVERRIDE_GFX_VERSION");
  return found;
}

Found library_unsupported_target(const Facts& facts) {
  const Seen checked = checked_for(facts, "library-unsupported-target");
  const Seen sure = facts.shown(Sign::target_refused);
  const Seen shown = sure || checked ? sure : facts.shown(Sign::target_doubted);
  if (!shown && !checked) return {};
  const gpu::Vendor vendor = vendor_behind(facts, shown + checked);
  std::string target = target_meant(facts, checked, vendor);
  if (const auto named = targets_in(shown ? (*shown.begin())->evidence.quote : ""); named.size() == 1) {
    target = named[0];
  }
  const std::string library = shown.value();
  const auto row = catalog::find_support(library, target);
  const bool never = row && row->status == catalog::Support::incompatible;
  const bool has_since = row && row->since.bound == catalog::Milestone::Bound::exactly &&
                         catalog::library_called(library)->numbering.empty();
  Finding finding("library-unsupported-target",
                  formatted("{} does not support {}{}.", library.empty() ? "A library" : library,
                            or_this_gpu(target), never ? ", and cannot" : " in this version"),
                  sure || checked ? Basis::stated : Basis::fitting);
  finding.of(vendor)
      .quoting(shown + checked)
      .with("target", target)
      .with("library", library)
      .with("since", has_since ? row->since.version : "");
  return finding.tagged(library)
      .tagged("never", never)
      .advice_unless(shown || check_is_fatal(facts, checked));
}

// gfx8 worked up to ROCm 4, and later with builds of its own.
Found gpu_too_old(const Facts& facts) {
  using enum Sign;
  const auto is_ancient = [](const Gpu& gpu) {
    return gpu.state ? gpu.state->predates_kfd
                     : gpu.is_amd() && gpu.target.size() == 6 && gpu.target < "gfx803";
  };
  const Gpus old = facts.gpus_where(
      [&](const Gpu& gpu) { return is_ancient(gpu) || (gpu.target.starts_with("gfx8") && !gpu.listed); });
  const bool has_newer = old.size() < facts.gpus.size();
  const Seen said = facts.shown(too_old);
  const Seen named = facts.has_machine ? Seen() : facts.shown(old_chip);
  const Seen failures =
      facts.shown(no_device, only_processor, out_of_resources, kfd_refused, hsa_init_failed, no_opencl);
  const bool are_all_ancient = (named || !old.empty()) && std::ranges::all_of(facts.gpus, is_ancient);
  const auto releases = rocm_releases(facts);
  const bool is_dropped = !old.empty() && !has_newer && !releases.empty() &&
                          std::ranges::min(releases) >= catalog::Release{4, 5, 0} &&
                          !facts.shown(kfd_refused);
  std::optional<Basis> basis;
  if (said && (!has_newer || facts.has(gpu::Vendor::nvidia))) {
    basis = Basis::stated;
  } else if (are_all_ancient && (failures || facts.seen(stack).valued("rocm"))) {
    basis = Basis::inferred;
  } else if (failures && (said || is_dropped)) {
    basis = Basis::fitting;
  }
  if (!basis) return {};
  Finding finding(
      "gpu-too-old",
      formatted("{} is of a generation that this software does not support.", capitalized(names_of(old))),
      *basis);
  for (const Gpu* gpu : old) finding.quoting(gpu->evidence);
  return finding.of(vendor_behind(facts, said)).quoting(said + named + failures);
}

}  // namespace

std::span<const Rule> code_rules() {
  static constexpr auto rules =
      std::to_array<Rule>({no_code_for_target, blas_kernels_missing, igpu_selected, gfx_override_wrong,
                           library_unsupported_target, gpu_too_old});
  return rules;
}

}  // namespace keel::doctor
