#pragma once

#include "doctor/facts.hpp"
#include "doctor/statements.hpp"

namespace keel::doctor {

// What the tables of nvidia-smi and rocm-smi say in their cells: memory in use, temperatures, ECC counts.
void add_smi_tables(Facts& facts, std::span<const Statement> statements, const std::string& source);

}  // namespace keel::doctor
