// Takes a snapshot.
#pragma once

#include <memory>

#include "base/deadline.hpp"
#include "host/snapshot.hpp"

namespace keel::machine {

// Asks the machine all that the commands would, and keeps the answers, less what is private.
host::Snapshot record(std::shared_ptr<host::Host> host, Deadline deadline, bool mask_uuids = false);

}  // namespace keel::machine
