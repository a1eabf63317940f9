// Terminal output as it arrives in a bug report, a mail or a chat.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace keel::text {

// The text as UTF-8 with line feeds, less what was added on the way: byte order marks, colour codes, quoting,
// fences, inline markup, entities and typographic spaces and dashes. Takes any bytes, in linear time.
std::string clean_paste(std::string_view bytes);

// The first step of that alone, for text that comes in pieces. Nothing if the bytes do not begin as UTF-16.
std::optional<bool> utf16_is_big_endian(std::string_view bytes);
std::string utf8_of_utf16(std::string_view bytes, bool big_endian);

struct PastedLine {
  std::size_t number = 0;  // From 1.
  std::size_t indent = 0;  // In columns. Pastes gain and lose it, so only differences mean anything.
  std::string_view text;   // Trimmed; empty for a blank line.
};

// A run of blank lines gives one, and double spacing none.
std::vector<PastedLine> lines_of(std::string_view cleaned);

}  // namespace keel::text
