// A paste as the lines that were first written: without markup, time stamps and wrapping.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "doctor/sieve.hpp"

namespace keel::doctor {

struct Statement {
  std::size_t line = 0;
  std::string text;                                         // Never empty. Inline code is in double quotes.
  bool starts_block = false;                                // It follows a blank line or a fence.
  std::vector<std::pair<std::size_t, std::size_t>> joints;  // Where each later line begins, and its number.

  std::size_t line_at(std::size_t offset) const {
    std::size_t number = line;
    for (const auto& [begin, later] : joints) number = begin <= offset ? later : number;
    return number;
  }
};

std::vector<Statement> statements_of(std::span<const Excerpt> excerpts);

// Less one label of a logger, if it begins with any: "[  9.60]", "Jun 18 09:14:02 host ollama[2214]:".
std::string_view without_log_label(std::string_view line);

}  // namespace keel::doctor
