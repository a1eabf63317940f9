// Runs a command for the doctor, with the runtimes' error logs on, and keeps what it prints.
#pragma once

#include "cli/child.hpp"
#include "doctor/sieve.hpp"
#include "fit/check.hpp"

namespace keel::cli {

struct WatchedRun {
  std::vector<std::string> words;  // Less any assignments before the program.
  doctor::Paste output;
  int status = 0;  // 128 and the signal, if one ended it.
  bool interrupted = false;
};

// Its output is passed on to standard error. Assignments before the program, with or without `env`, are made
// in this process too, so that the machine is judged as the program saw it. Call it before any thread is
// made.
Result<WatchedRun> watch_command(std::vector<std::string> words);

// What `check` should read for it: the program, or for Python the framework that it uses.
std::optional<fit::CheckOptions> check_for(const WatchedRun& run);

}  // namespace keel::cli
