#pragma once

#include <string_view>

#include "base/strings.hpp"

namespace keel::catalog {

// Walks a table of tab-separated values without allocating. Lines that start with # are comments, and the
// first other line names the columns.
class Rows {
 public:
  explicit Rows(std::string_view table) : rest_(table) {
    next();
    header_ = line_;
  }

  bool next() {
    do {
      if (rest_.empty()) return false;
      line_ = take_until(rest_, '\n');
    } while (line_.empty() || line_.starts_with('#'));
    return true;
  }

  // Moves to the next row whose first cell is `key`.
  bool find(std::string_view key) {
    while (next()) {
      if (line_.starts_with(key) && line_.substr(key.size()).starts_with('\t')) return true;
    }
    return false;
  }

  // Moves to the next row whose cell in that column holds `part`.
  bool find_holding(std::string_view column, std::string_view part) {
    while (next()) {
      if (contains(line_, part) && contains((*this)[column], part)) return true;
    }
    return false;
  }

  // The present row's cell in that column; empty if it is "-" or missing.
  std::string_view operator[](std::string_view column) const {
    for (std::string_view names = header_, cells = line_; !names.empty();) {
      const std::string_view cell = take_until(cells, '\t');
      if (take_until(names, '\t') == column) return cell == "-" ? "" : cell;
    }
    return {};
  }

 private:
  std::string_view rest_, header_, line_;
};

}  // namespace keel::catalog
