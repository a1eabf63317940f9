#include "base/strings.hpp"
#include "doctor/cures.hpp"
#include "report/doctor.hpp"
#include "text/printable.hpp"

namespace keel::report {
namespace {

// No mark of Markdown or HTML stays one, and no @ or # calls on a person or an issue.
std::string as_markdown_text(std::string_view words) {
  std::string out;
  const std::string safe = text::printable(words);
  for (std::size_t i = 0; i < safe.size(); ++i) {
    const bool joins_words =
        safe[i] == '_' && i > 0 && safe[i - 1] != ' ' && i + 1 < safe.size() && safe[i + 1] != ' ';
    if (contains("\\`*_[]<>|~&!", {&safe[i], 1}) && !joins_words) out += '\\';
    out += safe[i];
    if (safe[i] == '@' || safe[i] == '#') out += "&#8203;";
  }
  return out;
}

std::string fenced(std::string_view language, const std::vector<std::string>& lines) {
  std::string body;
  for (const std::string& line : lines) body += text::printable(line) + '\n';
  std::string fence = "```";
  while (contains(body, fence)) fence += '`';
  return formatted("{0}{1}\n{2}{0}\n\n", fence, language, body);
}

std::string remedy_in_markdown(const std::vector<doctor::Step>& fix, const doctor::Step& confirm,
                               const doctor::Cause& cause) {
  std::string out = "**Fix.** ";
  for (const doctor::Step& step : fix) {
    out += as_markdown_text(step.text) + "\n\n" + (step.commands.empty() ? "" : fenced("sh", step.commands));
  }
  out += formatted("**Confirm.** {}\n\n{}", as_markdown_text(expectation(confirm)),
                   fenced("sh", confirm.commands));
  // As code, so that a bug report does not announce itself in those threads.
  return out + formatted("**Sources.** `{}`\n\n", join(cause.sources, "`, `"));
}

class BugReport {
 public:
  BugReport(const doctor::Diagnosis& diagnosis, text::Anonymizer anonymizer)
      : diagnosis_(diagnosis), without_names_(std::move(anonymizer)) {
    const auto learn = [&](const doctor::Evidence& one) {
      without_names_.learn(one.source);
      without_names_.learn(one.quote);
    };
    for (const doctor::Finding& finding : diagnosis.findings) {
      std::ranges::for_each(finding.evidence, learn);
      for (const doctor::Finding& consequence : finding.consequences) {
        std::ranges::for_each(consequence.evidence, learn);
      }
    }
    for (const auto* symptoms : {&diagnosis.open, &diagnosis.harmless}) {
      for (const doctor::Symptom& symptom : *symptoms) learn(symptom.evidence);
    }
    for (const std::string& line : diagnosis.unchecked) without_names_.learn(line);
  }

  std::string text(bool is_example) const {
    std::string out = formatted("## gpukeel doctor\n\n**{}**\n\n", as_markdown_text(diagnosis_.verdict));
    if (is_example) out += formatted("{}\n\n", example_warning);
    out += "| | |\n| --- | --- |\n";
    for (const auto& [label, value] : diagnosis_.setup) {
      out += formatted("| {} | {} |\n", label, prose(value));
    }
    out += "| gpukeel | " GPUKEEL_VERSION " |\n\n";
    for (const doctor::Finding& finding : diagnosis_.findings) out += section(finding);
    for (const auto* symptoms : {&diagnosis_.open, &diagnosis_.harmless}) {
      for (const doctor::Symptom& symptom : *symptoms) out += section(symptom);
    }
    out += section("Probed", diagnosis_.tried) + section("Not checked", diagnosis_.unchecked);
    out.pop_back();
    return out;
  }

 private:
  std::string prose(std::string_view words) const { return as_markdown_text(without_names_(words)); }
  std::string whose(const std::string& speaker) const {
    return speaker.empty() ? "" : ", on " + prose(speaker);
  }

  std::string quoted(std::span<const doctor::Evidence> evidence) const {
    std::vector<std::string> lines;
    for (doctor::Evidence one : evidence) {
      if (one.line != 0) one.source = last_component(one.source);
      lines.push_back(without_names_(one.text()));
    }
    return fenced("text", lines);
  }

  std::string section(const doctor::Finding& finding) const {
    std::string out = formatted("### {}: `{}`{}\n\n{}\n\n{}", weight_of(finding), finding.id,
                                whose(finding.speaker), prose(finding.problem), quoted(finding.evidence));
    for (const doctor::Finding& one : finding.consequences) {
      out += formatted("Hence `{}`: {}\n\n{}", one.id, prose(one.problem), quoted(one.evidence));
    }
    std::vector<doctor::Step> fix = finding.fix;
    // All else in a fix is our own, and a user may be called "install".
    const auto is_personal = [&](const auto& value) { return without_names_(value.second) != value.second; };
    for (doctor::Step& step :
         std::ranges::any_of(finding.values, is_personal) ? std::span(fix) : std::span<doctor::Step>()) {
      step.text = without_names_(step.text);
      for (std::string& command : step.commands) command = without_names_(command);
    }
    return out + remedy_in_markdown(fix, finding.confirm, *doctor::find_cause(finding.id));
  }

  std::string section(const doctor::Symptom& symptom) const {
    std::string out =
        formatted("### {}{}\n\n{}\n\n{}", symptom.command.empty() ? "harmless" : "undecided",
                  whose(symptom.speaker), as_markdown_text(symptom.meaning), quoted({&symptom.evidence, 1}));
    if (!symptom.candidates.empty()) {
      out += formatted("It could be `{}`. ",
                       join({symptom.candidates.begin(), symptom.candidates.end()}, "`, `"));
    }
    return symptom.command.empty() ? out
                                   : out + formatted("The output of `{}` would decide.\n\n", symptom.command);
  }

  std::string section(std::string_view heading, const std::vector<std::string>& items) const {
    std::string out;
    for (const std::string& item : items) out += formatted("- {}\n", prose(item));
    return out.empty() ? "" : formatted("### {}\n\n{}\n", heading, out);
  }

  const doctor::Diagnosis& diagnosis_;
  text::Anonymizer without_names_;
};

}  // namespace

std::string doctor_markdown(const machine::Machine* machine, const doctor::Diagnosis& diagnosis,
                            text::Anonymizer anonymizer) {
  return BugReport(diagnosis, std::move(anonymizer))
      .text(machine != nullptr && machine->host()->origin() == host::Origin::example);
}

std::string causes_markdown(std::span<const doctor::Cause> causes) {
  std::string out;
  if (causes.size() > 1) {
    out =
        "<!-- Written by `./dev docs` from data/doctor_causes.tsv and data/doctor_cures.tsv. -->\n# The "
        "doctor's causes\n\n"
        "[The doctor](doctor.md) prints only the steps that suit the machine, with its own values for the "
        "words in capitals.\n"
        "Commands are Ubuntu's here. `gpukeel doctor --explain ID` shows one cause.\n\n| Cause | What is "
        "wrong |\n| --- | --- |\n";
    for (const doctor::Cause& cause : causes) {
      out += formatted("| [{0}](#{0}) | {1} |\n", cause.id, as_markdown_text(cause.title));
    }
    out += '\n';
  }
  for (const doctor::Cause& cause : causes) {
    out += formatted("## {}\n\n{}. {}\n\n", cause.id, as_markdown_text(cause.title),
                     as_markdown_text(cause.why));
    if (!cause.prints.empty()) out += formatted("**You see:** {}\n\n", as_markdown_text(cause.prints));
    out += formatted("**Found on a machine:** {}\n\n{}", cause.detect,
                     remedy_in_markdown(doctor::all_steps(cause), doctor::confirmation(cause), cause));
  }
  out.pop_back();
  return out;
}

}  // namespace keel::report
