// All of `doctor FILE`, from the bytes to the three reports. The same bytes serve as a snapshot's survey.

#include "base/strings.hpp"
#include "doctor/from_text.hpp"
#include "doctor/survey.hpp"
#include "report/doctor.hpp"
#include "target.hpp"

namespace {

void judge(const std::vector<keel::doctor::Facts>& machines) {
  const keel::doctor::Diagnosis diagnosis = diagnose(machines);
  keel::report::doctor_json(nullptr, diagnosis);
  require(!keel::contains(keel::report::doctor_text(nullptr, diagnosis, false), "\x1b"));
  require(!keel::contains(keel::report::doctor_markdown(nullptr, diagnosis, {}), "\x1b"));
  for (const keel::doctor::Finding& finding : diagnosis.findings) {
    require(!finding.evidence.empty());
    for (const auto& [name, value] : finding.values) {
      require(value.find_first_of(" \n$`'\"\\;|&<>(){}*?!~#") == std::string::npos);
    }
  }
}

}  // namespace

void fuzz(std::string_view bytes) {
  keel::doctor::Sieve sieve;
  sieve.add(bytes);
  std::vector<keel::doctor::Facts> machines(1);
  add_text(machines, {"text", sieve.finish()});
  judge(machines);

  machines.resize(1);
  machines[0].has_machine = true;
  for (keel::doctor::Gpu& gpu : machines[0].gpus) gpu.state.emplace();
  std::ranges::move(keel::doctor::parse_survey(bytes), std::back_inserter(machines[0].sightings));
  judge(machines);
}
