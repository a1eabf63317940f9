#pragma once

#include "machine/processes.hpp"
#include "report/common.hpp"

namespace keel::report {

std::string processes_text(const machine::Machine& machine, const machine::Processes& found, bool colour);
std::string processes_json(const machine::Machine& machine, const machine::Processes& found);

}  // namespace keel::report
