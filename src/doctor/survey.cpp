#include "doctor/survey.hpp"

#include "base/strings.hpp"
#include "host/open.hpp"
#include "machine/discovery.hpp"
#include "text/printable.hpp"

namespace keel::doctor {
namespace {

constexpr std::size_t most_surveyed = 4096, longest_surveyed_field = 2048;

std::vector<Sighting> make_survey(host::Host& host) {
  if (host.origin() == host::Origin::snapshot) {
    if (const auto recorded = host.read(survey_path)) return parse_survey(*recorded);
  }
  Facts facts;
  survey_system(facts, host);
  const auto folder = host.folder();
  if (folder) survey_software(facts, host, *folder);
  if (!folder || (!host.records("usr") && !host.records("opt"))) {
    facts.note(Sign::unchecked, "", "The installed software, of which there is no record.");
  }
  // Through the text, so that a machine and its snapshot say the same.
  return parse_survey(survey_text(facts.sightings));
}

}  // namespace

std::string survey_text(const std::vector<Sighting>& sightings) {
  std::string lines;
  for (const Sighting& one : sightings) {
    lines += formatted("{}\t{}\t{}\t{}\n", name_of(one.sign), text::printable(one.evidence.source),
                       text::printable(one.evidence.quote), text::printable(one.value));
  }
  return lines;
}

std::vector<Sighting> parse_survey(std::string_view text) {
  Facts facts;
  while (!text.empty() && facts.sightings.size() < most_surveyed) {
    std::string_view line = take_until(text, '\n');
    const auto sign = sign_called(take_until(line, '\t'));
    std::array<std::string, 3> fields;
    for (std::string& field : fields) field = take_until(line, '\t').substr(0, longest_surveyed_field);
    if (sign) facts.note(*sign, fields[0], fields[1], fields[2]);
  }
  return std::move(facts.sightings);
}

std::vector<Sighting> survey_of(const std::shared_ptr<host::Host>& host, Deadline deadline) {
  auto survey = within(machine::for_nvml_start(deadline), [host] { return make_survey(*host); });
  if (survey) return std::move(*survey);
  return {{Sign::unchecked,
           {"", 0, "The system and its software, as a file did not answer in time."},
           "",
           false}};
}

std::string survey_to_record(const std::shared_ptr<host::Host>& host, Deadline deadline) {
  std::vector<Sighting> survey = survey_of(host, deadline);
  text::Anonymizer anonymizer =
      host->origin() == host::Origin::live ? host::knowing_own_names() : text::Anonymizer();
  for (const Sighting& one : survey) anonymizer.learn(one.evidence.text());
  for (Sighting& one : survey) {
    one.evidence = {anonymizer(one.evidence.source), 0, anonymizer(one.evidence.quote)};
  }
  return survey_text(survey);
}

}  // namespace keel::doctor
