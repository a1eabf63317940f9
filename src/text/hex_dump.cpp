#include "text/hex_dump.hpp"

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <optional>

#include "base/strings.hpp"

namespace keel::text {
namespace {

constexpr std::size_t largest_dump = std::size_t{1} << 20U;

using DumpLine = std::vector<std::string_view>;  // Its words. None for "*", which repeats the line before.

enum class DumpWords : std::uint8_t { bytes_in_order, little_endian, octal };

std::optional<std::uint64_t> number_in_base(std::string_view word, int base) {
  std::uint64_t value = 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value, base);
  return error == std::errc{} && end == word.data() + word.size() ? std::optional(value) : std::nullopt;
}

std::optional<DumpLine> words_of_dump(std::string_view line) {
  line.remove_prefix(std::min(line.find_first_not_of("> \t"), line.size()));
  line = trim(line.substr(0, line.find_first_of("|>")));  // A column of characters may follow.
  if (line == "*") return DumpLine{};
  DumpLine words;
  if (const std::size_t colon = line.find(':'); colon != std::string_view::npos) {
    words.push_back(line.substr(0, colon));
    line = trim(line.substr(colon + 1));
    line = line.substr(0, line.find("  "));  // xxd's column has no bars.
  }
  for (std::string_view word = take_word(line); !word.empty(); word = take_word(line)) words.push_back(word);
  const bool all_digits = std::ranges::all_of(words, [](std::string_view word) {
    return !word.empty() && word.find_first_not_of("0123456789abcdefABCDEF") == std::string_view::npos;
  });
  return all_digits && !words.empty() ? std::optional(words) : std::nullopt;
}

bool append_word(std::string& bytes, std::string_view word, DumpWords kind) {
  if (kind == DumpWords::octal) {
    const auto value = number_in_base(word, 8);
    if (!value || (word.size() != 3 && word.size() != 6)) return false;
    for (std::size_t i = 0; i < word.size() / 3; ++i) bytes += static_cast<char>(*value >> (8 * i));
    return true;
  }
  for (std::size_t i = 0; i + 1 < word.size(); i += 2) {
    const std::size_t at = kind == DumpWords::little_endian ? word.size() - 2 - i : i;
    bytes += static_cast<char>(number_in_base(word.substr(at, 2), 16).value_or(0));
  }
  return word.size() % 2 == 0;
}

// An `offset_base` of 0 means that the lines have no offsets.
std::optional<std::string> assemble(const std::vector<DumpLine>& lines, int offset_base, DumpWords kind) {
  std::string bytes;
  std::string previous;
  bool repeating = false;
  for (const DumpLine& line : lines) {
    if (line.empty()) {
      if (offset_base == 0) return std::nullopt;
      repeating = true;
      continue;
    }
    if (offset_base != 0) {
      const auto offset = number_in_base(line.front(), offset_base);
      if (!offset || *offset > largest_dump) return std::nullopt;
      while (repeating && !previous.empty() && bytes.size() < *offset) bytes += previous;
      if (line.size() == 1 && *offset < bytes.size() && bytes.size() - *offset < 8) {
        bytes.resize(*offset);  // Padding.
      }
      if (*offset != bytes.size()) return std::nullopt;
    }
    repeating = false;
    previous.clear();
    for (std::size_t i = offset_base == 0 ? 0 : 1; i < line.size(); ++i) {
      if (!append_word(previous, line[i], kind)) return std::nullopt;
    }
    bytes += previous;
  }
  return bytes.empty() ? std::nullopt : std::optional(bytes);
}

}  // namespace

std::vector<std::string> meanings_of_dump(std::string_view text) {
  std::vector<DumpLine> lines;
  for (const std::string_view line : split(text, '\n')) {
    if (auto words = words_of_dump(line)) lines.push_back(std::move(*words));
  }
  const bool counted = !lines.empty() && !lines.front().empty() && lines.front().front().size() >= 4 &&
                       number_in_base(lines.front().front(), 16) == 0;
  std::vector<std::string> meanings;
  for (const int offset_base : counted ? std::vector{16, 8, 10} : std::vector{0}) {
    for (const DumpWords kind : {DumpWords::bytes_in_order, DumpWords::little_endian, DumpWords::octal}) {
      auto bytes = assemble(lines, offset_base, kind);
      if (bytes && std::ranges::count(meanings, *bytes) == 0) meanings.push_back(std::move(*bytes));
    }
  }
  return meanings;
}

}  // namespace keel::text
