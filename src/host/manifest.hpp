// What a snapshot knows beside its files. The format is described in docs/snapshots.md.
#pragma once

#include <compare>
#include <map>
#include <string>
#include <string_view>

#include "base/error.hpp"
#include "text/json_writer.hpp"

namespace keel::host {

inline constexpr std::string_view manifest_name = "gpukeel-snapshot.json";
inline constexpr int snapshot_format = 1;

struct Manifest {
  struct Call {
    std::string name;  // "read", "list" or "link"
    std::string path;
    auto operator<=>(const Call&) const = default;
  };

  int format = snapshot_format;
  std::string written_by;
  double time = 0;
  bool example = false;
  std::map<std::string, std::string> variables;
  std::map<Call, int> errors;  // Every errno but ENOENT, which the missing file stands for.
};

void write_variables_and_errors(text::JsonWriter& json, const Manifest& manifest);
std::string manifest_text(const Manifest& manifest);
Result<Manifest> parse_manifest(std::string_view text);

// "EPERM". Numbers differ between architectures, so snapshots hold names.
std::string_view errno_name(int code);

}  // namespace keel::host
