// How a command is defined, and what it is given when it runs.
#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "machine/machine.hpp"

namespace keel::cli {

enum class Exit : std::uint8_t {
  fine = 0,
  no = 1,
  bad_input = 2,
  cannot_tell = 3,
  own_failure = 125,  // These three as env has them, for commands that pass another's status on.
  cannot_run = 126,
  not_found = 127,
  reader_left = 141
};

// An error is bad usage or unreadable input.
using Outcome = Result<Exit>;

struct Option {
  enum class Takes : std::uint8_t { nothing, value, value_or_nothing, values };

  std::string names;  // "-o,--output"; the last one is the option's key.
  Takes takes = Takes::nothing;
  std::string value_name;
  std::string help;

  std::string key() const { return names.substr(names.rfind(',') + 1); }
};

class Invocation;

struct Command {
  std::string name, summary;
  std::string operand_name, operand_help;  // Empty if it takes no operands.
  std::vector<Option> options;
  std::string examples;
  Outcome (*run)(Invocation&);
};

Command list_command();
Command info_command();
Command metric_command();
Command ps_command();
Command top_command();
Command serve_command();
Command pcie_command();
Command support_command();
Command snapshot_command();
Command measure_command();
Command check_command();
Command map_command();
Command doctor_command();
Command patch_command();
Command guard_command();
Command completion_command();
Command manual_command();

inline constexpr const char* program_summary = "Tells the truth about this machine's AMD and NVIDIA GPUs.";
inline constexpr const char* exit_statuses =
    "0 fine, 1 the answer is no, 2 bad usage or input, 3 cannot tell.";

// The first is the default.
const std::vector<Command>& all_commands();
inline bool passes_status_on(std::string_view command) { return command == "measure" || command == "guard"; }

// Those of every command.
std::vector<Option> common_options();
// Its own, and then the common ones that it does not describe in its own way.
std::vector<Option> options_of(const Command& command);

struct ChosenGpus {
  const machine::Machine& machine;
  machine::Selection gpus;
};

class Invocation {
 public:
  std::map<std::string, std::vector<std::string>> options;  // By key; only those that were given.
  std::vector<std::string> operands;
  std::optional<std::vector<std::string>> command_words;  // The doctor's: what follows "--".

  bool has(const std::string& key) const { return options.contains(key); }
  std::optional<std::string> value(const std::string& key) const;
  // Of an option that may be repeated and may hold a list with commas.
  std::vector<std::string> items(const std::string& key) const;
  // An error if `key` was given with any of the others.
  Result<void> refuse_together(const std::string& key, const std::vector<std::string>& others) const;

  bool json() const { return has("--json"); }
  static bool colour() { return colour_on(1); }
  static bool colour_on(int stream);

  Result<Deadline> deadline() const;
  // The machine that --root, --example or GPUKEEL_ROOT names, else this one.
  Result<std::shared_ptr<host::Host>> open_host() const;
  const machine::Machine& open_machine(std::shared_ptr<host::Host> host, Deadline deadline) {
    return machine_.emplace(std::move(host), deadline);
  }
  // The GPUs that --gpu names, else all.
  Result<machine::Selection> chosen_gpus(const machine::Machine& machine) const;
  // That machine, and those GPUs.
  Result<ChosenGpus> open_gpus();

 private:
  std::optional<machine::Machine> machine_;  // Kept to the exit: shutting NVML down would only cost time.
};

// "2", "0.5s", "100ms", "1m". `what` names the option in an error.
Result<std::chrono::nanoseconds> parse_duration(const std::string& text, const std::string& what);

// Writes a result to standard output, and gives `status` if that worked.
Outcome print(std::string_view text, Exit status = Exit::fine);
// For a result that is one text, which --json wraps.
Outcome print_text(const Invocation& call, std::string_view text);
// Writes a line to standard error.
void tell(std::string_view message);

}  // namespace keel::cli
