// A rule is a pure function from the facts to a finding of one cause. Where a rule reads the machine's state,
// the column "detect" of data/doctor_causes.tsv says how.
#pragma once

#include <span>

#include "doctor/finding.hpp"

namespace keel::doctor {

using Found = std::optional<Finding>;
using Rule = Found (*)(const Facts&);

std::span<const Rule> code_rules();
std::span<const Rule> driver_rules();
std::span<const Rule> access_rules();
std::span<const Rule> software_rules();
std::span<const Rule> running_rules();
std::span<const Rule> wsl_rules();
std::span<const Rule> nvidia_rules();
std::span<const Rule> hardware_rules();

}  // namespace keel::doctor
