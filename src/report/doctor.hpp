// What the doctor found, and what it knows of each cause.
#pragma once

#include <span>

#include "doctor/causes.hpp"
#include "doctor/diagnosis.hpp"
#include "report/common.hpp"
#include "text/anonymizer.hpp"

namespace keel::report {

struct NamedDiagnosis {
  std::string input;
  Result<doctor::Diagnosis> diagnosis;
};

// `machine` is null if none took part.
std::string doctor_text(const machine::Machine* machine, const doctor::Diagnosis& diagnosis, bool colour);
std::string doctor_json(const machine::Machine* machine, const doctor::Diagnosis& diagnosis);
std::string doctor_json(const machine::Machine* machine, std::span<const NamedDiagnosis> reports);
// `anonymizer` knows the names that no line gives away.
std::string doctor_markdown(const machine::Machine* machine, const doctor::Diagnosis& diagnosis,
                            text::Anonymizer anonymizer);

// The text is a table if there are several.
std::string causes_text(std::span<const doctor::Cause> causes, bool colour);
std::string causes_json(std::span<const doctor::Cause> causes);
std::string causes_markdown(std::span<const doctor::Cause> causes);

// "It prints ok."
std::string expectation(const doctor::Step& confirm);
// "fault", "likely fault", "advice"
std::string_view weight_of(const doctor::Finding& finding);

}  // namespace keel::report
