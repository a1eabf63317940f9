#pragma once

#include <memory>
#include <optional>
#include <string>

#include "host/host.hpp"
#include "host/snapshot.hpp"
#include "text/anonymizer.hpp"

namespace keel::host {

// The root that GPUKEEL_ROOT names, if it is set and not empty.
std::optional<std::string> root_from_environment();

// Whether GPUKEEL_MONITOR asks for the efficiency monitor or against it, if it is set and not empty.
std::optional<bool> monitor_from_environment();

// One that knows the names of this user and this computer.
text::Anonymizer knowing_own_names();

// A directory that holds sys/, a snapshot ("-" is standard input), or with no root this machine.
Result<std::shared_ptr<Host>> open_host(const std::optional<std::string>& root);

// The invented machine of data/example_machine.txt.
Result<std::shared_ptr<Host>> open_example();

Result<Snapshot> open_snapshot(const std::string& path);

}  // namespace keel::host
