// The system around the GPUs: its kernel, its device files and its software. These files are large or
// private, so a snapshot keeps only what was seen in them.
#pragma once

#include "base/deadline.hpp"
#include "doctor/facts.hpp"
#include "host/host.hpp"

namespace keel::doctor {

inline constexpr std::string_view survey_path = "doctor/survey";

// A snapshot's own, else made now.
std::vector<Sighting> survey_of(const std::shared_ptr<host::Host>& host, Deadline deadline);
// What a snapshot keeps at survey_path. It names no user and no host.
std::string survey_to_record(const std::shared_ptr<host::Host>& host, Deadline deadline);

// A line for each: sign, source, quote and value, between tabs. Signs of a later release are passed over.
std::string survey_text(const std::vector<Sighting>& sightings);
std::vector<Sighting> parse_survey(std::string_view text);

// Its two halves. The second needs the files themselves, so it cannot be made from an archive.
void survey_system(Facts& facts, host::Host& host);
void survey_software(Facts& facts, host::Host& host, const std::string& folder);

// For each library that was shown to be missing, where ROCm has it or another version of it.
void look_for_missing_libraries(Facts& facts, const std::string& folder);

}  // namespace keel::doctor
