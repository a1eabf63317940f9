#pragma once

#include "doctor/facts.hpp"
#include "machine/pcie.hpp"

namespace keel::doctor {

// What `pcie` found: GPUs without atomics, and narrowed links. `source` names a text; it is empty for a
// machine.
void add_pcie(Facts& facts, const machine::PcieSurvey& survey, const std::string& source);

}  // namespace keel::doctor
