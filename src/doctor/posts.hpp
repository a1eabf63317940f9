// Which machine each part of a thread is about.
#pragma once

#include "doctor/statements.hpp"

namespace keel::doctor {

inline constexpr std::size_t most_machines_in_thread = 32;

struct Account {
  std::string speaker;  // "the reporter's machine", "the machine of line 40"
  std::vector<Statement> statements;
};

// At least one, the reporter's first. A post is about another machine if it says so, if it names only other
// GPUs, or if its author is known to be someone else.
std::vector<Account> accounts_in(std::vector<Statement> statements);

}  // namespace keel::doctor
