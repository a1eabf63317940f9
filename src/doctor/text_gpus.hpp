// The GPUs that a text names.
#pragma once

#include <span>

#include "doctor/facts.hpp"
#include "doctor/statements.hpp"

namespace keel::doctor {

// The targets in a line, in order and each once: "gfx1031", "sm_86".
std::vector<std::string> targets_in(std::string_view line);

bool is_apu_target(std::string_view target);

// Each once. A list of targets that a build has is not taken for GPUs. A processor stands for its built-in
// GPU only where no other is named.
std::vector<Gpu> gpus_in(std::span<const Statement> statements, const std::string& source);

}  // namespace keel::doctor
