#include <exception>

#include "cli/arguments.hpp"
#include "cli/isolation.hpp"

namespace keel::cli {
namespace {

Outcome parse_and_run(int count, char** words, Invocation& invocation) {
  const std::vector commands{list_command(), info_command(), metric_command(),
                             ps_command(),   pcie_command(), snapshot_command()};
  const auto command = parse_arguments(count, words, commands, invocation);
  KEEL_TRY(command);
  return *command == nullptr ? Exit::fine : (*command)->run(invocation);
}

int status_of(int count, char** words, Invocation& invocation) {
  try {
    const Outcome outcome = parse_and_run(count, words, invocation);
    if (!outcome) tell(outcome.error().message);
    return static_cast<int>(outcome.value_or(Exit::bad_input));
  } catch (const std::exception& error) {
    tell(formatted("internal error: {}", error.what()));
    return static_cast<int>(Exit::cannot_tell);
  }
}

}  // namespace
}  // namespace keel::cli

int main(int count, char** words) {
  keel::cli::Invocation invocation;
  keel::cli::run_isolated([&] { return keel::cli::status_of(count, words, invocation); });
}
