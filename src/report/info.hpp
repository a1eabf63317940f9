#pragma once

#include "machine/inventory.hpp"
#include "report/common.hpp"

namespace keel::report {

std::string info_text(const machine::Machine& machine, const std::vector<machine::Description>& gpus,
                      bool colour);
std::string info_json(const machine::Machine& machine, const std::vector<machine::Description>& gpus,
                      const std::vector<std::string>& notes);

}  // namespace keel::report
