#include "base/strings.hpp"
#include "doctor/from_machine.hpp"
#include "doctor/from_text.hpp"
#include "gpu/runtimes.hpp"
#include "host/runtime_trial.hpp"

namespace keel::doctor {
namespace {

using TrialKind = host::TrialStep::Kind;

std::string step_in_words(const host::TrialStep& step, std::string_view runtime) {
  switch (step.kind) {
    case TrialKind::device: return formatted("copying to and from {} device {}", runtime, step.device);
    case TrialKind::pair:
      return formatted("copying from {} device {} to device {}", runtime, step.device, step.peer);
    case TrialKind::share: return formatted("sharing memory of {} device {}", runtime, step.device);
    default: return formatted("starting {}", runtime);
  }
}

// A failure is read like any program's output, so that the runtime's own words count.
void add_failed_step(Facts& facts, const host::TrialStep& step, std::string_view runtime) {
  const std::string line = formatted("{}: {}", step_in_words(step, runtime), *step.failure);
  std::vector<Facts> read(1);
  read[0].has_machine = true;
  add_text(read, {"probe", {{1, line}}, false});
  read[0].sightings.push_back(
      {Sign::probe_failed, {"probe", 0, line}, step.kind == TrialKind::pair ? "pair" : "", true});
  if (step.kind == TrialKind::pair) read[0].sightings.push_back({Sign::multi_gpu, {}, "", true});
  for (Sighting& one : read[0].sightings) {
    one.evidence = {"probe", 0, line};
    facts.sightings.push_back(std::move(one));
  }
}

}  // namespace

std::vector<std::string> add_probe(Facts& facts, std::chrono::milliseconds limit) {
  std::vector<std::string> tried;
  facts.probed = true;
  for (const gpu::Runtime runtime : {gpu::Runtime::hip, gpu::Runtime::cuda}) {
    if (!facts.gpus.empty() && !facts.has(vendor_of(runtime))) continue;
    const bool share = static_cast<bool>(facts.settings("HSA_ENABLE_IPC_MODE_LEGACY"));
    const std::vector<host::TrialStep> steps = host::try_runtime(name_of(runtime), share, limit);
    if (steps.empty()) {
      facts.note(Sign::unchecked, "",
                 formatted("The probe of {}, which is not installed.", title_of(runtime)));
      continue;
    }
    const auto share_of = [&](TrialKind kind) {
      const auto worked = [&](const host::TrialStep& step) { return step.kind == kind && !step.failure; };
      return formatted("{} of {}", std::ranges::count_if(steps, worked),
                       std::ranges::count(steps, kind, &host::TrialStep::kind));
    };
    tried.push_back(steps[0].failure ? formatted("{} did not start.", title_of(runtime))
                                     : formatted("{} started. Copies were right on {} devices{}.",
                                                 title_of(runtime), share_of(TrialKind::device),
                                                 share_of(TrialKind::pair) == "0 of 0"
                                                     ? ""
                                                     : formatted(", and in {} directions between them",
                                                                 share_of(TrialKind::pair))));
    for (const host::TrialStep& step : steps) {
      if (step.failure) add_failed_step(facts, step, title_of(runtime));
    }
  }
  return tried;
}

}  // namespace keel::doctor
