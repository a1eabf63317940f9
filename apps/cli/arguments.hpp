#pragma once

#include "cli/command.hpp"

namespace keel::cli {

// Fills `invocation` and gives the command to run; the first one if none is named. Gives null once it has
// printed help or the version.
Result<const Command*> parse_arguments(int count, char** words, const std::vector<Command>& commands,
                                       Invocation& invocation);

}  // namespace keel::cli
