// What is left when the rules are done: failures without a sure cause, and lines that only look bad.
#pragma once

#include "doctor/diagnosis.hpp"

namespace keel::doctor {

// The most telling failure, with the causes that could still be behind it.
std::optional<Symptom> open_symptom(const Facts& facts, std::span<const Finding> findings);

// Less those that a finding quotes.
std::vector<Symptom> harmless_lines(const Facts& facts, std::span<const Finding> findings);

}  // namespace keel::doctor
