#include "text/hex_dump.hpp"

#include <charconv>
#include <cstdint>
#include <vector>

#include "base/strings.hpp"

namespace keel::text {
namespace {

constexpr std::size_t largest_dump = std::size_t{1} << 20U;

struct DumpLine {
  bool repeats = false;  // "*": the line before, as often as the next offset needs.
  std::string_view offset;
  std::string bytes;
};

bool is_hex_word(std::string_view word) {
  return !word.empty() && word.find_first_not_of("0123456789abcdefABCDEF") == std::string_view::npos;
}

std::optional<DumpLine> read_dump_line(std::string_view line) {
  while (line.starts_with('>') || line.starts_with(' ') || line.starts_with('\t')) line.remove_prefix(1);
  line = trim(line.substr(0, line.find_first_of("|>")));
  if (line == "*") return DumpLine{true, {}, {}};
  DumpLine dump;
  std::string_view rest = line;
  std::string_view first = take_word(rest);
  const bool xxd = first.ends_with(':');
  if (xxd) first.remove_suffix(1);
  if (!is_hex_word(first)) return std::nullopt;
  if (xxd || (first.size() >= 6 && first.size() <= 8)) {
    dump.offset = first;
    line = trim(rest);
    if (xxd) line = line.substr(0, line.find("  "));  // Its column of characters has no bars.
  }
  for (std::string_view word = take_word(line); !word.empty(); word = take_word(line)) {
    if (!is_hex_word(word) || word.size() % 2 != 0) return std::nullopt;
    // hexdump and od print 16-bit words as numbers, low byte last.
    const bool swapped = !xxd && !dump.offset.empty() && word.size() == 4;
    for (std::size_t i = 0; i < word.size(); i += 2) {
      dump.bytes += static_cast<char>(parse_hex(word.substr(swapped ? 2 - i : i, 2)).value_or(0));
    }
  }
  return dump;
}

std::optional<std::string> assemble(const std::vector<DumpLine>& lines, int base) {
  std::string bytes;
  std::string_view previous;
  bool repeating = false;
  for (const DumpLine& line : lines) {
    if (!line.offset.empty()) {
      std::size_t offset = 0;
      const char* end = line.offset.data() + line.offset.size();
      if (std::from_chars(line.offset.data(), end, offset, base).ptr != end || offset > largest_dump)
        return std::nullopt;
      while (repeating && !previous.empty() && bytes.size() < offset) bytes += previous;
      if (line.bytes.empty() && offset + 1 == bytes.size()) bytes.pop_back();  // A last word's padding.
      if (offset != bytes.size()) return std::nullopt;
    }
    repeating = line.repeats;
    if (!line.repeats) previous = line.bytes;
    bytes += line.bytes;
  }
  return bytes.empty() ? std::nullopt : std::optional(bytes);
}

}  // namespace

std::optional<std::string> bytes_of_hex_dump(std::string_view text) {
  std::vector<DumpLine> lines;
  for (const std::string_view line : split(text, '\n')) {
    if (auto dump = read_dump_line(line)) lines.push_back(std::move(*dump));
  }
  // The last line of `xxd -p` can be as short as an offset.
  if (lines.size() > 1 && lines.front().offset.empty() && lines.back().bytes.empty() &&
      !lines.back().offset.empty()) {
    lines.back() = read_dump_line("0: " + std::string(lines.back().offset)).value_or(DumpLine{});
    lines.back().offset = {};
  }
  const auto bytes = assemble(lines, 16);
  return bytes ? bytes : assemble(lines, 8);
}

}  // namespace keel::text
