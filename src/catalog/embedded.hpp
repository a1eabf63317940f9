// The files of data/, compiled in as text by cmake/embed.cmake. Text needs no relocation, so a table
// costs nothing until it is read.
#pragma once

#include <string_view>

namespace keel::catalog {

std::string_view amd_models();
std::string_view cuda_releases();
std::string_view doctor_causes();
std::string_view doctor_cures();
std::string_view doctor_distributions();
std::string_view doctor_signs();
std::string_view doctor_symptoms();
std::string_view doctor_xids();
std::string_view example_machine();
std::string_view gfx_overrides();
std::string_view gfx_targets();
std::string_view gpu_chips();
std::string_view gpu_families();
std::string_view gpu_generations();
std::string_view gpu_libraries();
std::string_view gpu_metrics_layouts();
std::string_view gpu_products();
std::string_view libraries();
std::string_view library_support();
std::string_view nvidia_models();
std::string_view peak_rates();
std::string_view platforms();
std::string_view root_ports();
std::string_view support_sources();
std::string_view switch_ports();

}  // namespace keel::catalog
