// What a rule concludes.
#pragma once

#include <set>

#include "doctor/facts.hpp"

namespace keel::doctor {

enum class Severity : std::uint8_t { fault, advice };
constexpr std::string_view name_of(Severity severity) {
  return severity == Severity::fault ? "fault" : "advice";
}

// How directly the evidence names the cause.
enum class Basis : std::uint8_t {
  stated,    // A message or a file says so.
  inferred,  // Several facts fit together.
  fitting,   // It would explain a failure. It is reported only if nothing surer is.
};

struct Step {
  std::string text;
  std::vector<std::string> commands;
};

struct Finding {
  Finding(std::string_view cause, std::string words, Basis how = Basis::stated)
      : id(cause), problem(std::move(words)), basis(how) {}

  Finding& quoting(const Evidence& one);
  Finding& quoting(const Seen& seen);
  // For the fix. A value that a shell could take for more than a word is left out.
  Finding& with(const std::string& name, std::string_view value);
  Finding& tagged(std::string_view tag, bool holds = true);
  Finding& of(gpu::Vendor maker);
  Finding& advice_unless(bool is_fault);

  std::string_view id;
  std::string problem;
  Basis basis;
  Severity severity = Severity::fault;
  std::vector<Evidence> evidence;
  bool is_shown = false;  // Some of its evidence is the user's own text or command.
  std::optional<gpu::Vendor> vendor;
  std::map<std::string, std::string, std::less<>> values;
  std::set<std::string, std::less<>> tags;

  // The rest is filled in after the rules.
  std::string speaker;
  std::vector<Step> fix;
  Step confirm;
  std::vector<Finding> consequences;
};

// Letters, digits and a few marks that mean nothing to a shell, and no option.
bool is_plain_word(std::string_view text);

}  // namespace keel::doctor
