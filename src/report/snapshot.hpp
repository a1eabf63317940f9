#pragma once

#include <optional>
#include <string>

#include "host/snapshot.hpp"

namespace keel::report {

// Everything that a snapshot holds: files, links, errors and variables.
std::string contents_text(const host::Snapshot& snapshot, bool colour);
std::string contents_json(const host::Snapshot& snapshot);

// That it was written to `path`, in so many bytes.
std::string written_text(const host::Snapshot& snapshot, const std::string& path, std::size_t bytes,
                         bool masked);
std::string written_json(const host::Snapshot& snapshot, const std::string& path, std::size_t bytes);

}  // namespace keel::report
