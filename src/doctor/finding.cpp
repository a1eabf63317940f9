#include "doctor/finding.hpp"

#include "base/strings.hpp"
#include "text/phrase_finder.hpp"

namespace keel::doctor {
namespace {

constexpr std::size_t most_evidence = 8, most_quotes_of_sign = 2, longest_plain_word = 120;

}  // namespace

bool is_plain_word(std::string_view text) {
  return !text.empty() && text.size() <= longest_plain_word && !text.starts_with('-') &&
         !contains(text, "..") && std::ranges::all_of(text, [](char c) {
           return text::is_letter_or_digit(c) || contains("._+-/:=,", {&c, 1});
         });
}

Finding& Finding::quoting(const Evidence& one) {
  const auto is_same_line = [&](const Evidence& known) {
    return known == one || (one.line != 0 && known.line == one.line && known.source == one.source);
  };
  if (evidence.size() < most_evidence && std::ranges::none_of(evidence, is_same_line)) {
    evidence.push_back(one);
  }
  return *this;
}

Finding& Finding::quoting(const Seen& seen) {
  std::map<Sign, std::size_t> counts;
  for (const Sighting* one : seen) {
    if (++counts[one->sign] <= most_quotes_of_sign + (one->shown ? 0 : 1)) quoting(one->evidence);
    is_shown |= one->shown;
  }
  return *this;
}

Finding& Finding::with(const std::string& name, std::string_view value) {
  if (is_plain_word(value)) values.emplace(name, value);
  return *this;
}

Finding& Finding::tagged(std::string_view tag, bool holds) {
  if (holds) tags.emplace(tag);
  return *this;
}

Finding& Finding::of(gpu::Vendor maker) {
  vendor = maker;
  return *this;
}

Finding& Finding::advice_unless(bool is_fault) {
  severity = is_fault ? Severity::fault : Severity::advice;
  return *this;
}

}  // namespace keel::doctor
