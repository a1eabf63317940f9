#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace keel {

// Without surrounding white space and NULs; recordings often pad files with the latter.
std::string_view trim(std::string_view text);

// Removes and returns the text up to the first separator, or all of it.
std::string_view take_until(std::string_view& text, char separator);
// Removes and returns the first run of characters that are not white space.
std::string_view take_word(std::string_view& text);

// One allocation, where a chain of + makes several.
std::string concatenated(std::initializer_list<std::string_view> pieces);

// The pieces between separators, less the empty ones.
std::vector<std::string_view> split(std::string_view text, char separator);
std::string join(const std::vector<std::string>& pieces, std::string_view separator);

inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}
std::string lower_case(std::string_view text);
std::string_view last_component(std::string_view path);

// Each takes the whole trimmed text or gives nothing. Hexadecimal may start with 0x.
std::optional<std::uint64_t> parse_unsigned(std::string_view text);
std::optional<std::int64_t> parse_signed(std::string_view text);
std::optional<std::uint64_t> parse_hex(std::string_view text);
std::optional<double> parse_real(std::string_view text);

// The trimmed rest of the first line that starts with `key` and then `separator`.
std::optional<std::string_view> value_of(std::string_view lines, std::string_view key, char separator);

// The known name that `word` is most likely a misspelling of.
std::optional<std::string_view> closest(std::string_view word, const std::vector<std::string_view>& known);

}  // namespace keel
