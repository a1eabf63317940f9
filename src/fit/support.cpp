#include "fit/support.hpp"

#include <algorithm>
#include <array>

#include "base/format.hpp"
#include "catalog/targets.hpp"

namespace keel::fit {
namespace {

using catalog::Builds;
using catalog::Release;
using catalog::SupportRow;

std::string_view alternative_to(const catalog::Library& library, std::string_view target) {
  // Those of include/gpukeel/wmma/detail/target.hpp.
  constexpr auto families =
      std::to_array<std::string_view>({"GCN5.0", "GCN5.1", "CDNA1", "CDNA2", "CDNA3", "CDNA4", "RDNA1",
                                       "RDNA2", "RDNA3", "RDNA3.5", "RDNA4"});
  const auto known = catalog::find_target(target);
  if (library.name != "rocWMMA" || !known || std::ranges::count(families, known->family) == 0) return "";
  return "gpukeel's wave-matrix header has the same interface for this GPU: put "
         "gpukeel/wmma/compat on the include path, as wmma.md in the docs says.";
}

SupportClaim claim_from(const SupportRow& row, Support status, std::string reason) {
  return {status, std::move(reason), {row.sources.begin(), row.sources.end()}};
}

SupportClaim present_claim(const SupportRow& row) {
  return claim_from(row, row.status, std::string(row.reason));
}

std::string latest_word(const SupportRow& row) {
  return formatted("As of {}: {}.", catalog::support_date(), words_for(row.status));
}

SupportClaim unknown_because(const SupportRow& row, std::string_view why) {
  return claim_from(row, Support::unknown, formatted("{} {}", why, latest_word(row)));
}

SupportClaim claim_without_row(std::string_view target) {
  if (target.empty()) return {Support::unknown, "The GPU's target is not known.", {}};
  if (catalog::find_target(target)) return {Support::unknown, "No source says either way.", {}};
  return {Support::unknown,
          formatted("The data of {} does not know {}, which may be newer.", catalog::support_date(), target),
          {}};
}

SupportClaim not_yet_listed(const SupportRow& row, Release release) {
  const bool exact = row.since.bound == catalog::Milestone::Bound::exactly;
  return claim_from(
      row, Support::not_yet,
      exact ? formatted("Not in ROCm {}; it comes with {}.", release.text(), row.since.version)
            : formatted("Not listed in any ROCm up to {}. {}", row.since.version, latest_word(row)));
}

// A changelog may announce a target for a release that has not been made.
SupportClaim claim_beyond_data(const SupportRow& row, Release release) {
  const auto announced = Release::parse(row.since.version);
  if (announced && release < *announced) return not_yet_listed(row, release);
  if (announced == release.series()) return present_claim(row);
  return unknown_because(row, formatted("ROCm {} is newer than the data.", release.text()));
}

SupportClaim claim_by_therock(const SupportRow& row, const std::vector<Builds>& builds, Release release) {
  const auto has_begun = [&](const Builds& span) { return span.first && *span.first <= release.series(); };
  const auto span = std::find_if(builds.rbegin(), builds.rend(), has_begun);
  if (builds.empty() && is_usable(row.status) == false) return present_claim(row);
  const auto claim = [](Support status, std::string reason) {
    return SupportClaim{status, std::move(reason), {std::string(catalog::therock_source())}};
  };
  if (builds.empty()) return claim(Support::not_yet, "TheRock has never built it.");
  if (span == builds.rend()) {
    const auto first = builds.front().first;
    return claim(
        Support::not_yet,
        formatted("Not in TheRock's builds of ROCm {}; it comes {}.", release.text(),
                  first ? "with " + first->text() : "after " + catalog::newest_known_release().text()));
  }
  if (const auto last = span->last; last && *last < release.series()) {
    return claim(Support::removed, formatted("Left out of TheRock's builds after {}.", last->text()));
  }
  return present_claim(row);
}

SupportClaim claim_by_own_list(const SupportRow& row, Release release) {
  const auto listed = row.since.reached_by(release);
  if (listed == false) return not_yet_listed(row, release);
  const bool ever_gone = !row.gone.version.empty();
  const auto gone = ever_gone ? row.gone.reached_by(release) : std::optional(false);
  if (gone == true) {
    return claim_from(row, Support::removed, formatted("Gone since ROCm {}.", row.gone.version));
  }
  if (!listed || !gone) return unknown_because(row, formatted("No source covers ROCm {}.", release.text()));
  if (!ever_gone && row.status == Support::unofficial) {  // Today's standing says nothing about that day's.
    return claim_from(row, Support::unofficial,
                      formatted("In the library's own target list for ROCm {}. The data does not say whether "
                                "AMD supported the GPU then; today it does not.",
                                release.text()));
  }
  if (!ever_gone) return present_claim(row);
  return claim_from(row, Support::unofficial, formatted("Still in ROCm {}. {}", release.text(), row.reason));
}

SupportClaim claim_in_release(const catalog::Library& library, const SupportRow& row, Release release) {
  // No release adds instructions to a chip.
  if (row.status == Support::incompatible) return present_claim(row);
  if (!library.numbering.empty()) {
    return unknown_because(row, formatted("It depends on {}'s version, not on ROCm's.", library.numbering));
  }
  if (release.series() > catalog::newest_known_release()) return claim_beyond_data(row, release);
  if (release < catalog::first_therock_release) return claim_by_own_list(row, release);
  if (row.therock) return claim_by_therock(row, *row.therock, release);
  return row.status == Support::removed ? present_claim(row) : claim_by_own_list(row, release);
}

// A library's list may have a GPU years before AMD's does.
void demote_if_unlisted(SupportClaim& claim, std::string_view target, Release release) {
  const auto rocm = catalog::find_support(catalog::all_libraries().front().name, target);
  if (claim.status != Support::supported || !rocm || rocm->since.reached_by(release) != false) return;
  claim.status = Support::unofficial;
  claim.reason += formatted(" AMD did not list the GPU for ROCm {}.", release.text());
  claim.sources.insert(claim.sources.end(), rocm->sources.begin(), rocm->sources.end());
}

std::optional<Release> start_of_present_builds(const SupportRow& row) {
  if (!row.therock || row.therock->empty() || row.therock->back().last) return std::nullopt;
  return row.therock->back().first;
}

// The most specific of the file's targets that the GPU can load.
std::string serving_target(const InstalledLibrary& file, std::string_view target) {
  const auto known = catalog::find_target(target);
  for (const std::string_view wanted :
       {target, known ? known->generic : "", std::string_view("amdgcnspirv")}) {
    const auto is_wanted = [&](std::string_view own) { return own.substr(0, own.find(':')) == wanted; };
    if (!wanted.empty() && std::ranges::any_of(file.targets, is_wanted)) return std::string(wanted);
  }
  return "";
}

bool proves_absence(const catalog::Library& library, const InstalledLibrary& file, std::string_view target) {
  // A target newer than the tables may belong to any generic one.
  const auto is_generic = [](const std::string& own) { return own.find("-generic") != std::string::npos; };
  if (!catalog::find_target(target) && std::ranges::any_of(file.targets, is_generic)) return false;
  // A file with no GPU code at all keeps it elsewhere.
  return file.complete && !file.targets.empty() && !library.compiles;
}

}  // namespace

LibraryAnswer table_answer(const catalog::Library& library, std::string_view target,
                           std::optional<Release> release) {
  const auto row = catalog::find_support(library.name, target);
  if (!row) return {library, claim_without_row(target), {}, {}, {}, {}, alternative_to(library, target)};
  SupportClaim claim = release ? claim_in_release(library, *row, *release) : present_claim(*row);
  if (release) demote_if_unlisted(claim, target, *release);
  // For a target that was dropped, "since" would read as a promise.
  const catalog::Milestone since = row->gone.version.empty() ? row->since : catalog::Milestone{};
  const std::string_view alternative =
      claim.status == Support::supported ? "" : alternative_to(library, target);
  return {library, std::move(claim), since, start_of_present_builds(*row), {}, {}, alternative};
}

std::vector<InstalledCode> installed_code(const catalog::Library& library, std::string_view target,
                                          std::span<const InstalledLibrary> installed) {
  std::vector<InstalledCode> found;
  for (const InstalledLibrary& file : installed) {
    if (file.library != library.name || target.empty()) continue;
    InstalledCode code{file.path, std::nullopt, serving_target(file, target)};
    if (!code.through.empty() || proves_absence(library, file, target)) code.has_code = !code.through.empty();
    found.push_back(std::move(code));
  }
  return found;
}

std::optional<SupportClaim> overruling_claim(Support table, std::span<const InstalledCode> installed) {
  const auto serving = std::ranges::find(installed, std::optional(true), &InstalledCode::has_code);
  if (serving != installed.end()) {
    // SPIR-V is compiled for whatever GPU it meets, which fails if instructions are missing.
    const bool in_vain = table == Support::incompatible && serving->through == "amdgcnspirv";
    if (is_usable(table) == true || in_vain) return std::nullopt;
    return SupportClaim{Support::unofficial, "The installed library has code for it.", {serving->path}};
  }
  const auto lacks = [](const InstalledCode& code) { return code.has_code == false; };
  if (installed.empty() || !std::ranges::all_of(installed, lacks) || is_usable(table) == false) {
    return std::nullopt;
  }
  SupportClaim claim{
      Support::not_yet,
      "The installed library was built without it. For the ways out, give its file to gpukeel check.",
      {}};
  for (const InstalledCode& code : installed) claim.sources.push_back(code.path);
  return claim;
}

std::optional<bool> is_usable(Support status) {
  if (status == Support::unknown) return std::nullopt;
  return status == Support::supported || status == Support::unofficial;
}

}  // namespace keel::fit
