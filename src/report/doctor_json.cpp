#include "doctor/cures.hpp"
#include "report/doctor.hpp"
#include "text/printable.hpp"

namespace keel::report {
namespace {

template <class Items>
void write_lines(text::JsonWriter& json, std::string_view name, const Items& items) {
  json.key(name).array([&] {
    for (const auto& item : items) json.value(item);
  });
}

// `fix` is for a shell: its prose is in comments.
void write_remedy(text::JsonWriter& json, const std::vector<doctor::Step>& fix, const doctor::Step& confirm,
                  const doctor::Cause& cause) {
  std::vector<std::string> lines;
  for (const doctor::Step& step : fix) {
    lines.push_back("# " + text::printable(step.text));
    lines.insert(lines.end(), step.commands.begin(), step.commands.end());
  }
  json.field("fix", join(lines, "\n"));
  json.key("confirm").object([&] {
    json.field("command", confirm.commands.front());
    json.field("expect", confirm.text);
  });
  write_lines(json, "sources", cause.sources);
}

void write_finding(text::JsonWriter& json, const doctor::Finding& finding) {
  constexpr std::array bases{"stated", "inferred", "likely"};
  json.field("id", finding.id);
  json.field("severity", name_of(finding.severity));
  json.field("basis", bases[static_cast<std::size_t>(finding.basis)]);
  json.field("machine", unless_empty(finding.speaker));
  json.field("problem", finding.problem);
  write_lines(json, "evidence", finding.evidence);
  write_remedy(json, finding.fix, finding.confirm, *doctor::find_cause(finding.id));
  json.key("consequences").objects(finding.consequences, [&](const doctor::Finding& one) {
    write_finding(json, one);
  });
}

void write_diagnosis(text::JsonWriter& json, const doctor::Diagnosis& diagnosis) {
  const auto write_symptom = [&](const doctor::Symptom& symptom) {
    json.field("machine", unless_empty(symptom.speaker));
    json.field("meaning", symptom.meaning);
    json.field("evidence", symptom.evidence);
    if (symptom.command.empty()) return;
    json.field("candidates", symptom.candidates);
    json.field("command", symptom.command);
  };
  json.field("answer", name_of(diagnosis.answer));
  json.field("verdict", diagnosis.verdict);
  json.key("findings").objects(diagnosis.findings, [&](const doctor::Finding& one) {
    write_finding(json, one);
  });
  json.key("undecided").objects(diagnosis.open, write_symptom);
  json.key("harmless").objects(diagnosis.harmless, write_symptom);
  write_lines(json, "probed", diagnosis.tried);
  write_lines(json, "unchecked", diagnosis.unchecked);
}

}  // namespace

std::string doctor_json(const machine::Machine* machine, const doctor::Diagnosis& diagnosis) {
  return json_document(machine, [&](text::JsonWriter& json) { write_diagnosis(json, diagnosis); });
}

std::string doctor_json(const machine::Machine* machine, std::span<const NamedDiagnosis> reports) {
  return json_document(machine, [&](text::JsonWriter& json) {
    json.key("reports").objects(reports, [&](const NamedDiagnosis& report) {
      json.field("input", report.input);
      json.field("error", report.diagnosis ? std::nullopt : std::optional(report.diagnosis.error().message));
      if (report.diagnosis) write_diagnosis(json, *report.diagnosis);
    });
  });
}

std::string causes_json(std::span<const doctor::Cause> causes) {
  return json_document(nullptr, [&](text::JsonWriter& json) {
    json.key("causes").objects(causes, [&](const doctor::Cause& cause) {
      json.field("id", cause.id);
      json.field("title", cause.title);
      json.field("why", cause.why);
      json.field("prints", unless_empty(cause.prints));
      json.field("detect", cause.detect);
      json.field("explains", cause.explains);
      write_remedy(json, doctor::all_steps(cause), doctor::confirmation(cause), cause);
    });
  });
}

}  // namespace keel::report
