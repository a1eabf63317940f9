// A finding's fix, for its place and distribution, from data/doctor_cures.tsv and doctor_distributions.tsv.
#pragma once

#include "doctor/causes.hpp"
#include "doctor/finding.hpp"

namespace keel::doctor {

// Our name for an ID of /etc/os-release.
std::optional<std::string_view> distribution_called(std::string_view id);

// Fills in `fix` and `confirm`.
void prescribe(Finding& finding, const Facts& facts);

// Every step that a cause has for any place, each saying where it applies.
std::vector<Step> all_steps(const Cause& cause);
Step confirmation(const Cause& cause);

}  // namespace keel::doctor
