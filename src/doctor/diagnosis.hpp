// All that the rules find, in the order in which a reader wants it.
#pragma once

#include <span>

#include "doctor/finding.hpp"

namespace keel::doctor {

// A line that proves nothing alone, from data/doctor_symptoms.tsv.
struct Symptom {
  std::string speaker;
  Evidence evidence;
  std::string_view meaning;
  std::vector<std::string_view> candidates;  // The causes that would fit.
  std::string_view command;                  // The one whose output would decide.
};

struct Diagnosis {
  enum class Answer : std::uint8_t { fine, fault, unknown };

  std::vector<Finding> findings;  // Faults first, and the likeliest of them first.
  std::vector<Symptom> open, harmless;
  std::vector<std::string> unchecked, tried;
  std::vector<std::pair<std::string, std::string>> setup;  // Of the first machine: "GPU", "Kernel", "ROCm".
  Answer answer = Answer::unknown;
  std::string verdict;
};

constexpr std::string_view name_of(Diagnosis::Answer answer) {
  return answer == Diagnosis::Answer::fine    ? "fine"
         : answer == Diagnosis::Answer::fault ? "fault"
                                              : "unknown";
}

// There is at least one machine. The first is the user's own, or the reporter's.
Diagnosis diagnose(std::span<const Facts> machines);

}  // namespace keel::doctor
