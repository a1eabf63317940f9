#include "doctor/questions.hpp"

#include "base/strings.hpp"
#include "fit/device.hpp"
#include "text/phrase_finder.hpp"

namespace keel::doctor {
namespace {

gpu::Vendor rival_of(gpu::Vendor vendor) {
  return vendor == gpu::Vendor::amd ? gpu::Vendor::nvidia : gpu::Vendor::amd;
}

Gpus cards_of(const Facts& facts, gpu::Vendor vendor) {
  return facts.gpus_where([&](const Gpu& gpu) { return gpu.vendor == vendor && !gpu.apu; });
}

// Only NVIDIA's driver has a version to complain of. A processor's Radeon is no reason to doubt its tools.
bool shows_nvidia_driver(const Facts& facts) {
  const bool is_about_amd = !cards_of(facts, gpu::Vendor::amd).empty() ||
                            mentioning(facts.shown(Sign::vendor_word), "rocm|rock |amd-smi|amd gpu|amd card");
  return mentioning(facts.shown(Sign::cuda_too_old), "found version") ||
         (!is_about_amd && facts.shown(Sign::nvml_mismatch, Sign::nvidia_unloaded));
}

bool is_named(const Facts& facts, gpu::Vendor vendor) {
  if (facts.has(vendor) || facts.has_machine) return facts.has(vendor);
  if (vendor == gpu::Vendor::nvidia && shows_nvidia_driver(facts)) return true;
  // Tools of either vendor are tried on any machine, so a word counts only where no GPU is named.
  return facts.gpus.empty() && facts.shown(Sign::vendor_word).valued(name_of(vendor));
}

bool has_stack(const Facts& facts, gpu::Vendor vendor) {
  return static_cast<bool>(facts.seen(Sign::stack).valued(vendor == gpu::Vendor::amd ? "rocm" : "cuda"));
}

}  // namespace

bool is_only(const Facts& facts, gpu::Vendor vendor) {
  // A processor's built-in GPU is idle beside an NVIDIA card.
  const bool beside_card = vendor == gpu::Vendor::nvidia && facts.has(vendor) &&
                           cards_of(facts, gpu::Vendor::amd).empty() && !has_stack(facts, gpu::Vendor::amd) &&
                           !facts.shown(Sign::rocm_release, Sign::rocm_path, Sign::rock_loaded);
  return is_named(facts, vendor) && (beside_card || !is_named(facts, rival_of(vendor)));
}

bool is_in_use(const Facts& facts, gpu::Vendor vendor) {
  const gpu::Vendor rival = rival_of(vendor);
  if (!facts.has(vendor)) return false;
  if (has_stack(facts, vendor) || !facts.has(rival)) return true;
  const Gpus cards = cards_of(facts, vendor);
  const bool driven = std::ranges::any_of(cards, [&](const Gpu* gpu) { return is_driven(facts, *gpu); });
  return !cards.empty() && !has_stack(facts, rival) && (driven || cards_of(facts, rival).empty());
}

gpu::Vendor vendor_behind(const Facts& facts, const Seen& lines) {
  if (mentioning(lines, "amdgpu|hip|rocm|gfx|kfd|hsa|rock")) return gpu::Vendor::amd;
  if (mentioning(lines, "nvidia|nvrm|nvml|nvlink")) return gpu::Vendor::nvidia;
  // Ports from CUDA keep its name in their messages.
  const bool says_cuda = mentioning(lines, "cuda") && !is_named(facts, gpu::Vendor::amd);
  return says_cuda || is_only(facts, gpu::Vendor::nvidia) ? gpu::Vendor::nvidia : gpu::Vendor::amd;
}

bool is_on_wsl(const Facts& facts) {
  return facts.is_in("wsl") || (!facts.has_machine && facts.shown(Sign::wsl_runtime));
}

bool is_driven(const Facts& facts, const Gpu& gpu) {
  if (!gpu.state) return false;
  return gpu.state->folder.empty() || is_on_wsl(facts) ||
         gpu.state->driver == (gpu.is_amd() ? "amdgpu" : "nvidia");
}

Gpus unbound_gpus(const Facts& facts) {
  const bool any_works =
      std::ranges::any_of(facts.gpus, [&](const Gpu& gpu) { return is_driven(facts, gpu); });
  return facts.gpus_where([&](const Gpu& gpu) {
    return gpu.state && !is_driven(facts, gpu) && gpu.state->silent == Why::no_driver && !gpu.state->driver &&
           is_in_use(facts, gpu.vendor) && !(any_works && (gpu.apu || gpu.state->predates_kfd));
  });
}

Gpus usable_gpus(const Facts& facts) {
  return facts.gpus_where([&](const Gpu& gpu) {
    return is_driven(facts, gpu) && gpu.state->silent != Why::gone && !gpu.state->left_out_by_kfd;
  });
}

bool has_too_few_gpus(const Facts& facts) {
  return facts.has_machine && usable_gpus(facts).size() < facts.expected_gpus;
}

Gpus working_gpus(const Facts& facts) {
  Gpus gpus = facts.gpus_where([&](const Gpu& gpu) {
    return gpu.is_amd() && !gpu.target.empty() && (gpu.listed || !facts.has_machine);
  });
  if (!std::ranges::all_of(gpus, &Gpu::apu)) std::erase_if(gpus, [](const Gpu* gpu) { return gpu->apu; });
  return gpus;
}

Seen overrides_for(const Facts& facts, const Gpu& gpu) {
  constexpr std::string_view name = "HSA_OVERRIDE_GFX_VERSION";
  if (gpu.state && gpu.state->kfd_node) {
    if (Seen own = facts.settings(formatted("{}_{}", name, *gpu.state->kfd_node))) return own;
  }
  const Seen all =
      facts.settings(name).where([](const Sighting& one) { return !assigned_value(one).empty(); });
  return all.in_state() ? all.in_state() : all;
}

std::string target_seen(const Facts& facts, const Gpu& gpu) {
  if (!gpu.reported.empty()) return gpu.reported;
  const Seen settings = overrides_for(facts, gpu);
  const std::string posed =
      settings ? fit::parse_override(assigned_value(**settings.begin())).value_or("") : "";
  return posed.empty() ? gpu.target : posed;
}

Seen finds_no_gpu(const Facts& facts) {
  using enum Sign;
  return facts.shown(no_device, out_of_resources, kfd_refused, kfd_absent, hsa_init_failed, no_opencl,
                     amd_unloaded, nvidia_unloaded, smi_no_driver, no_nvidia_driver, only_processor);
}

Seen checked_for(const Facts& facts, std::string_view cause) {
  return facts.seen(Sign::checked).where([&](const Sighting& one) { return word_of(one, 0) == cause; });
}

bool check_is_fatal(const Facts& facts, const Seen& checked) {
  return checked && (facts.failures_shown() ||
                     checked.where([](const Sighting& one) { return word_of(one, 2) == "no"; }));
}

Seen mentioning(const Seen& seen, std::string_view phrases) {
  return seen.where([&](const Sighting& one) {
    const std::string line = lower_case(one.evidence.quote);
    return std::ranges::any_of(split(phrases, '|'),
                               [&](std::string_view phrase) { return contains(line, phrase); });
  });
}

std::vector<catalog::Release> rocm_releases(const Facts& facts) {
  std::vector<catalog::Release> releases;
  for (const Sighting* one : facts.seen(Sign::rocm_release, Sign::rocm_path, Sign::torch_build)) {
    std::string_view version = one->value;
    if (one->sign == Sign::torch_build && !version.starts_with("rocm")) continue;
    version.remove_prefix(std::min(version.find_first_of("0123456789"), version.size()));
    if (const auto release = catalog::Release::parse(version)) releases.push_back(*release);
  }
  return releases;
}

Gpus leaking_gpus(const Facts& facts) {
  return facts.gpus_where([](const Gpu& gpu) {
    if (!gpu.state || gpu.state->in_use != false) return false;
    const double used = gpu.state->reading(Metric::memory_used).value();
    return used >= least_leak && used >= gpu.state->reading(Metric::memory_total).value() / 20;
  });
}

std::string names_of(const Gpus& gpus) {
  if (gpus.empty()) return "the GPU";
  const bool by_number = gpus.size() > 2 && gpus.front()->state;
  std::vector<std::string> names;
  names.reserve(gpus.size());
  for (const Gpu* gpu : gpus) names.push_back(by_number ? std::to_string(gpu->state->index) : gpu->called());
  const std::string last = names.back();
  names.pop_back();
  return concatenated({by_number ? "GPUs " : "", join(names, ", "), names.empty() ? "" : " and ", last});
}

std::string capitalized(std::string text) {
  if (text.starts_with("the ")) text[0] = 'T';
  return text;
}

std::string_view word_of(const Sighting& sighting, std::size_t n) {
  const auto words = split(sighting.value, ' ');
  return n < words.size() ? words[n] : "";
}

}  // namespace keel::doctor
