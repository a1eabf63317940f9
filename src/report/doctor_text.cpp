#include "base/strings.hpp"
#include "doctor/cures.hpp"
#include "report/doctor.hpp"

namespace keel::report {
namespace {

constexpr std::size_t doctor_margin = 12;

// A label stands beside the first line that follows it. What is to be pasted or searched for is never
// wrapped.
class Sheet {
 public:
  explicit Sheet(Page& page) : page_(page) {}

  Sheet& under(std::string_view label) {
    label_ = concatenated({"  ", label});
    return *this;
  }
  void prose(const std::string& text) {
    page_.field({std::exchange(label_, ""), Tone::faint}, text, doctor_margin);
  }
  void whole(const Cell& text, std::size_t indent = 0) {
    page_.line({{formatted("{:{}}", std::exchange(label_, ""), doctor_margin + indent), Tone::faint}, text});
  }
  void step(const doctor::Step& step) {
    prose(step.text);
    for (const std::string& command : step.commands) whole({command, Tone::strong}, 2);
  }
  void ending(std::span<const doctor::Step> fix, const doctor::Step& confirm, const doctor::Cause& cause) {
    under("Fix");
    for (const doctor::Step& one : fix) step(one);
    under("Confirm").step({expectation(confirm), confirm.commands});
    under("Source");
    for (const std::string& source : cause.sources) whole(source);
  }

 private:
  Page& page_;
  std::string label_;
};

std::string on_whose(const std::string& speaker) {
  return speaker.empty() ? "" : formatted("On {}: ", speaker);
}

void put_finding(Page& page, const doctor::Finding& finding) {
  const doctor::Cause& cause = *doctor::find_cause(finding.id);
  page.line({{formatted("{}:", weight_of(finding)),
              finding.severity == doctor::Severity::fault ? Tone::bad : Tone::warning},
             " ",
             {finding.id, Tone::strong}});
  page.paragraph(on_whose(finding.speaker) + finding.problem, 2);
  Sheet sheet(page);
  sheet.under("Evidence");
  for (const doctor::Evidence& one : finding.evidence) sheet.whole(one.text());
  for (const doctor::Finding& consequence : finding.consequences) {
    sheet.under("Hence").prose(formatted("{} ({})", consequence.problem, consequence.id));
    const auto is_new = [&](const doctor::Evidence& one) {
      return std::ranges::count(finding.evidence, one) == 0;
    };
    if (const auto line = std::ranges::find_if(consequence.evidence, is_new);
        line != consequence.evidence.end()) {
      sheet.whole(line->text());
    }
  }
  sheet.ending(finding.fix, finding.confirm, cause);
  page.line();
}

void put_symptom(Page& page, const doctor::Symptom& symptom) {
  const bool is_harmless = symptom.command.empty();
  page.line({is_harmless ? Cell("harmless:", Tone::good) : Cell("undecided:", Tone::warning)});
  page.paragraph(on_whose(symptom.speaker).append(symptom.meaning), 2);
  Sheet sheet(page);
  sheet.under("Evidence").whole(symptom.evidence.text());
  if (!symptom.candidates.empty()) {
    sheet.under("Could be").prose(join({symptom.candidates.begin(), symptom.candidates.end()}, ", "));
  }
  if (!is_harmless) sheet.under("Decides").whole({symptom.command, Tone::strong});
  page.line();
}

void put_list(Page& page, const char* heading, const std::vector<std::string>& items) {
  if (items.empty()) return;
  page.line({{heading, Tone::faint}});
  for (const std::string& item : items) page.field("  -", item, 4);
  page.line();
}

}  // namespace

std::string expectation(const doctor::Step& confirm) {
  return formatted("All is well when {}:", confirm.text);
}

std::string_view weight_of(const doctor::Finding& finding) {
  return finding.severity == doctor::Severity::fault && finding.basis == doctor::Basis::fitting
             ? "likely fault"
             : name_of(finding.severity);
}

std::string doctor_text(const machine::Machine* machine, const doctor::Diagnosis& diagnosis, bool colour) {
  Page page = machine != nullptr ? page_about(*machine, colour) : Page(colour);
  for (const doctor::Finding& finding : diagnosis.findings) put_finding(page, finding);
  for (const doctor::Symptom& symptom : diagnosis.open) put_symptom(page, symptom);
  for (const doctor::Symptom& symptom : diagnosis.harmless) put_symptom(page, symptom);
  put_list(page, "Probed:", diagnosis.tried);
  put_list(page, "Not checked:", diagnosis.unchecked);
  using enum doctor::Diagnosis::Answer;
  page.line({{diagnosis.verdict, diagnosis.answer == fault  ? Tone::bad
                                 : diagnosis.answer == fine ? Tone::good
                                                            : Tone::warning}});
  return page.text();
}

std::string causes_text(std::span<const doctor::Cause> causes, bool colour) {
  Page page(colour);
  if (causes.size() > 1) {
    for (const doctor::Cause& cause : causes) page.field({cause.id, Tone::strong}, cause.title, 28);
    return page.text();
  }
  const doctor::Cause& cause = causes.front();
  page.line({{cause.id, Tone::strong}});
  page.paragraph(formatted("{}. {}", cause.title, cause.why), 2);
  Sheet sheet(page);
  if (!cause.prints.empty()) sheet.under("You see").prose(std::string(cause.prints));
  sheet.under("Found").prose(std::string(cause.detect));
  sheet.ending(doctor::all_steps(cause), doctor::confirmation(cause), cause);
  return page.text();
}

}  // namespace keel::report
