#pragma once

#include <string>
#include <vector>

#include "catalog/platforms.hpp"
#include "machine/pcie.hpp"
#include "report/common.hpp"

namespace keel::report {

// `machine` is null for a pasted text.
std::string pcie_text(const machine::Machine* machine, const machine::PcieSurvey& survey, bool colour);
std::string pcie_json(const machine::Machine* machine, const machine::PcieSurvey& survey);

// With an empty name, `platforms` is the list of all.
std::string lookup_text(const std::string& name, const std::vector<catalog::Platform>& platforms,
                        bool colour);
std::string lookup_json(const std::string& name, const std::vector<catalog::Platform>& platforms);

}  // namespace keel::report
