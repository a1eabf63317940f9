// Whether a library supports a target: by the table, in a given release, and by the files that are installed.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "catalog/library_support.hpp"

namespace keel::fit {

using catalog::Support;

struct InstalledLibrary {
  std::string library, path;
  std::vector<std::string> targets;  // Processors, generic targets or "amdgcnspirv".
  bool complete = false;             // False if some of its code could not be read.
};

// What one installed file says about one target.
struct InstalledCode {
  std::string path;
  std::optional<bool> has_code;  // Unknown where finding none proves nothing.
  std::string through;           // The file's target that serves, if one does.
};

struct SupportClaim {
  Support status = Support::unknown;
  std::string reason;
  std::vector<std::string> sources;

  bool operator==(const SupportClaim&) const = default;
};

struct LibraryAnswer {
  catalog::Library library;
  SupportClaim table;
  catalog::Milestone since;
  std::optional<catalog::Release> therock_since;  // Of the builds that still go on.
  std::vector<InstalledCode> installed;
  std::optional<SupportClaim> by_files;  // Set where the files overrule the table.
  std::string_view alternative;  // What serves on this target in the library's place, if anything does.

  const SupportClaim& claim() const { return by_files ? *by_files : table; }
};

// The table's word, for the newest sources or for that release.
LibraryAnswer table_answer(const catalog::Library& library, std::string_view target,
                           std::optional<catalog::Release> release = std::nullopt);

// What each installed copy of the library holds for the target.
std::vector<InstalledCode> installed_code(const catalog::Library& library, std::string_view target,
                                          std::span<const InstalledLibrary> installed);

// What the files say, if they settle the matter and the table has it otherwise.
std::optional<SupportClaim> overruling_claim(Support table, std::span<const InstalledCode> installed);

// Whether there is code to run; unknown for "unknown".
std::optional<bool> is_usable(Support status);

}  // namespace keel::fit
