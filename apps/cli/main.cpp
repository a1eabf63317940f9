#include <algorithm>
#include <exception>

#include "base/strings.hpp"
#include "cli/arguments.hpp"
#include "cli/isolation.hpp"

namespace keel::cli {
namespace {

int first_operand(int count, char** words, int from) {
  for (int i = from; i < count; ++i) {
    const std::string_view word = words[i];
    if (!word.starts_with('-')) return i;
    const auto takes_the_next = [&](const Option& option) {
      return option.takes != Option::Takes::nothing && std::ranges::count(split(option.names, ','), word) > 0;
    };
    if (std::ranges::any_of(common_options(), takes_the_next)) ++i;
  }
  return count;
}

// Known before the arguments are parsed, as it decides how signals and errors are treated.
std::string_view command_named(int count, char** words) {
  const int place = first_operand(count, words, 1);
  return place < count ? words[place] : "";
}

// The "--", or for the guard its command if that comes first.
char** end_of_options(int count, char** words) {
  const int last = command_named(count, words) == "guard"
                       ? first_operand(count, words, first_operand(count, words, 1) + 1)
                       : count;
  return std::find(words, words + last, std::string_view("--"));
}

bool runs_a_command(int count, char** words) {
  const std::string_view name = command_named(count, words);
  return passes_status_on(name) || (name == "doctor" && end_of_options(count, words) != words + count);
}

Outcome parse_and_run(int count, char** words, Invocation& invocation) {
  // All after "--" is another command's, whatever it looks like.
  char** const end = runs_a_command(count, words) ? end_of_options(count, words) : words + count;
  const auto command = parse_arguments(static_cast<int>(end - words), words, all_commands(), invocation);
  KEEL_TRY(command);
  if (end != words + count) {
    auto& place =
        command_named(count, words) == "doctor" ? invocation.command_words.emplace() : invocation.operands;
    place.insert(place.end(), *end == std::string_view("--") ? end + 1 : end, words + count);
  }
  return *command == nullptr ? Exit::fine : (*command)->run(invocation);
}

int status_of(int count, char** words, Invocation& invocation) {
  try {
    const Outcome outcome = parse_and_run(count, words, invocation);
    if (!outcome) tell(outcome.error().message);
    return static_cast<int>(outcome.value_or(
        passes_status_on(command_named(count, words)) ? Exit::own_failure : Exit::bad_input));
  } catch (const std::exception& error) {
    tell(formatted("internal error: {}", error.what()));
    return static_cast<int>(Exit::cannot_tell);
  }
}

}  // namespace
}  // namespace keel::cli

int main(int count, char** words) {
  keel::cli::Invocation invocation;
  // It reads no GPU, and must become its command: with this PID, and with signals as it found them.
  if (keel::cli::command_named(count, words) == "guard") {
    return keel::cli::status_of(count, words, invocation);
  }
  const std::string_view name = keel::cli::command_named(count, words);
  keel::cli::run_isolated([&] { return keel::cli::status_of(count, words, invocation); },
                          keel::cli::runs_a_command(count, words) || name == "top" || name == "serve");
}
