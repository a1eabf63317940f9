#include "doctor/diagnosis.hpp"

#include "base/strings.hpp"
#include "doctor/cures.hpp"
#include "doctor/questions.hpp"
#include "doctor/rules.hpp"
#include "doctor/symptoms.hpp"

namespace keel::doctor {
namespace {

bool is_fault(const Finding& finding) { return finding.severity == Severity::fault; }

bool explains(const Finding& cause, const Finding& other) {
  const bool same_stack =
      !cause.vendor || !other.vendor || cause.vendor == other.vendor || cause.id == "wrong-framework-build";
  return is_fault(cause) && same_stack && std::ranges::count(find_cause(cause.id)->explains, other.id) > 0;
}

std::vector<Finding> apply_rules(const Facts& facts) {
  std::vector<Finding> found;
  for (const auto rules : {code_rules(), driver_rules(), access_rules(), software_rules(), running_rules(),
                           wsl_rules(), nvidia_rules(), hardware_rules()}) {
    for (const Rule rule : rules) {
      if (Found finding = rule(facts)) found.push_back(std::move(*finding));
    }
  }
  return found;
}

// A cause that only fits the failure gives way to one that the evidence names, unless it explains that one.
void drop_guesses(std::vector<Finding>& findings) {
  const std::vector<Finding> all = findings;
  std::erase_if(findings, [&](const Finding& guess) {
    const auto is_surer = [&](const Finding& other) {
      return is_fault(other) && other.basis != Basis::fitting && !explains(guess, other) &&
             !explains(other, guess);
    };
    return guess.basis == Basis::fitting && guess.id != "probe-failed" && std::ranges::any_of(all, is_surer);
  });
}

std::size_t first_line_of(const Finding& finding) {
  const auto in_text =
      std::ranges::find_if(finding.evidence, [](const Evidence& one) { return one.line != 0; });
  return in_text == finding.evidence.end() ? 0 : in_text->line;
}

// A cause is as sure as the surest of what it explains, and what happened first comes first.
void sort_by_likelihood(std::vector<Finding>& findings) {
  std::ranges::stable_sort(findings, {}, [](const Finding& finding) {
    Basis basis = finding.basis;
    bool is_shown = finding.is_shown;
    for (const Finding& consequence : finding.consequences) {
      basis = std::min(basis, consequence.basis);
      is_shown |= consequence.is_shown;
    }
    const bool is_last_resort = finding.id == "probe-failed" || finding.id == "gpu-missing";
    return std::tuple(finding.severity, is_last_resort, !is_shown, basis,
                      basis == Basis::fitting ? 0 : first_line_of(finding));
  });
}

std::vector<Finding> nested(std::vector<Finding> findings) {
  sort_by_likelihood(findings);
  // The table's "explains" has no cycle.
  const auto root_of = [&](std::size_t i) {
    for (std::size_t other = 0; other < findings.size();) {
      const bool is_above = explains(findings[other], findings[i]);
      i = is_above ? other : i;
      other = is_above ? 0 : other + 1;
    }
    return i;
  };
  std::vector<Finding> roots;
  for (std::size_t i = 0; i < findings.size(); ++i) {
    if (root_of(i) != i) continue;
    Finding& root = roots.emplace_back(findings[i]);
    for (std::size_t other = 0; other < findings.size(); ++other) {
      if (other != i && root_of(other) == i) root.consequences.push_back(findings[other]);
    }
  }
  sort_by_likelihood(roots);
  return roots;
}

void add_setup(Diagnosis& diagnosis, const Facts& facts) {
  const auto add = [&](const char* label, const std::string& value) {
    const std::pair<std::string, std::string> row{label, value};
    if (!value.empty() && std::ranges::count(diagnosis.setup, row) == 0) diagnosis.setup.push_back(row);
  };
  for (const Gpu& gpu : facts.gpus) {
    const std::string driver =
        gpu.state && !gpu.state->folder.empty() ? ", " + gpu.state->driver.value_or("no driver") : "";
    add("GPU", concatenated({gpu.state ? formatted("{}: ", gpu.state->index) : "", gpu.name,
                             gpu.name.empty() || gpu.target.empty() ? "" : ", ", gpu.target, driver}));
  }
  for (const auto& [label, sign] : {std::pair("System", Sign::distribution),
                                    {"Kernel", Sign::kernel},
                                    {"Runs in", Sign::place},
                                    {"ROCm", Sign::rocm_release},
                                    {"PyTorch", Sign::torch_build},
                                    {"MES firmware", Sign::mes_version},
                                    {"Variable", Sign::setting}}) {
    const bool is_quoted = sign == Sign::distribution || sign == Sign::torch_build;
    for (const Sighting* one : facts.has_machine ? facts.seen(sign).in_state() : facts.seen(sign)) {
      add(label, is_quoted && !one->shown ? one->evidence.quote : one->value);
    }
  }
}

std::string counted(std::size_t count, std::string_view thing) {
  return formatted("{} {}{}", count, thing, count == 1 ? "" : "s");
}

void conclude(Diagnosis& diagnosis, const Facts& first) {
  using enum Diagnosis::Answer;
  const auto faults = static_cast<std::size_t>(std::ranges::count_if(diagnosis.findings, is_fault));
  const std::size_t advice = diagnosis.findings.size() - faults;
  const std::string aside = advice == 0 ? "" : formatted(", and {} of advice", counted(advice, "piece"));
  if (faults > 0) {
    const Finding& likeliest = diagnosis.findings.front();
    diagnosis.answer = fault;
    diagnosis.verdict = formatted("{}{}. {}: {}{}.", counted(faults, "fault"), aside,
                                  likeliest.basis == Basis::fitting ? "The likeliest cause"
                                  : faults == 1                     ? "The cause"
                                                                    : "Start with",
                                  likeliest.id, likeliest.speaker.empty() ? "" : ", on " + likeliest.speaker);
  } else if (!diagnosis.open.empty()) {
    diagnosis.verdict = formatted("Cannot tell the cause yet. Next, run: {}", diagnosis.open.front().command);
  } else if (first.has_machine && first.gpus.empty()) {
    diagnosis.verdict = "No GPU was found, so there is none to judge.";
  } else if (first.has_machine || !diagnosis.harmless.empty() || advice > 0) {
    diagnosis.answer = fine;
    diagnosis.verdict =
        formatted("No fault found{}{}.",
                  first.has_machine ? " on " + counted(first.gpus.size(), "GPU") : " in the text", aside);
  } else {
    diagnosis.verdict = "The text shows no failure that gpukeel knows.";
  }
}

}  // namespace

Diagnosis diagnose(std::span<const Facts> machines) {
  Diagnosis diagnosis;
  for (const Facts& facts : machines) {
    std::vector<Finding> findings = apply_rules(facts);
    drop_guesses(findings);
    for (Finding& finding : findings) {
      finding.speaker = facts.speaker;
      prescribe(finding, facts);
    }
    const auto is_sure_fault = [](const Finding& one) {
      return is_fault(one) && one.basis != Basis::fitting;
    };
    if (std::ranges::none_of(findings, is_sure_fault)) {
      if (auto symptom = open_symptom(facts, findings)) diagnosis.open.push_back(std::move(*symptom));
    }
    std::ranges::move(harmless_lines(facts, findings), std::back_inserter(diagnosis.harmless));
    std::ranges::move(nested(std::move(findings)), std::back_inserter(diagnosis.findings));
  }
  std::ranges::stable_sort(diagnosis.findings, {}, &Finding::severity);
  const Facts& first = machines.front();
  for (const Sighting* one : first.seen(Sign::no_gpu, Sign::unchecked)) {
    diagnosis.unchecked.push_back(one->evidence.quote);
  }
  if (!first.has_machine) diagnosis.unchecked.emplace_back("The machine itself. There, run: gpukeel doctor");
  add_setup(diagnosis, first);
  conclude(diagnosis, first);
  return diagnosis;
}

}  // namespace keel::doctor
