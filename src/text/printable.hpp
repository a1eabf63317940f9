// Text from users and devices, made safe to show.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace keel::text {

// Removes one character from the front of non-empty text. Gives nothing for a byte that is not UTF-8.
std::optional<char32_t> take_character(std::string_view& text);
void append_utf8(std::string& out, char32_t character);

// Characters that steer a terminal or reorder what it shows.
bool is_control(char32_t character);

// One line for a terminal: control characters and stray bytes become visible escapes such as \x1b.
std::string printable(std::string_view text);

// Terminal columns that printable text takes.
std::size_t width_of(std::string_view text);
// Printable text cut to `width` columns, ending in "~" if something was lost.
std::string shorten(std::string_view text, std::size_t width);

}  // namespace keel::text
