#include "text/printable.hpp"

#include <array>
#include <cstdint>

#include "base/format.hpp"

namespace keel::text {
namespace {

bool between(char32_t c, char32_t first, char32_t last) { return c >= first && c <= last; }

std::size_t columns_of(char32_t c) {
  if (between(c, 0x300, 0x36f)) return 0;
  const bool wide = between(c, 0x1100, 0x115f) || between(c, 0x2e80, 0xa4cf) || between(c, 0xac00, 0xd7a3) ||
                    between(c, 0xf900, 0xfaff) || between(c, 0xff00, 0xff60) ||
                    between(c, 0x1f300, 0x1faff) || between(c, 0x20000, 0x3fffd);
  return wide ? 2 : 1;
}

}  // namespace

std::optional<char32_t> take_character(std::string_view& text) {
  const auto lead = static_cast<unsigned char>(text.front());
  text.remove_prefix(1);
  if (lead < 0x80) return lead;
  const std::size_t more = lead >= 0xf0 ? 3 : lead >= 0xe0 ? 2 : 1;
  if (lead < 0xc2 || lead > 0xf4 || text.size() < more) return std::nullopt;
  char32_t character = lead & (0x3fU >> more);
  for (const char next : text.substr(0, more)) {
    const auto byte = static_cast<unsigned char>(next);
    if ((byte & 0xc0U) != 0x80) return std::nullopt;
    character = character << 6U | (byte & 0x3fU);
  }
  constexpr std::array<char32_t, 4> least{0, 0x80, 0x800, 0x10000};
  if (character < least[more] || character > 0x10ffff || between(character, 0xd800, 0xdfff)) {
    return std::nullopt;
  }
  text.remove_prefix(more);
  return character;
}

void append_utf8(std::string& out, char32_t character) {
  const unsigned more = character < 0x80 ? 0 : character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;
  constexpr std::array<unsigned, 4> lead{0, 0xc0, 0xe0, 0xf0};
  out += static_cast<char>(lead[more] | character >> (6 * more));
  for (unsigned i = more; i-- > 0;) out += static_cast<char>(0x80U | (character >> (6 * i) & 0x3fU));
}

bool is_control(char32_t character) {
  return character < 0x20 || between(character, 0x7f, 0x9f) || between(character, 0x200b, 0x200f) ||
         between(character, 0x2028, 0x202e) || between(character, 0x2066, 0x2069) || character == 0x61c;
}

std::string printable(std::string_view text) {
  std::string out;
  out.reserve(text.size());
  while (!text.empty()) {
    const auto byte = static_cast<unsigned char>(text.front());
    const auto character = take_character(text);
    if (character && !is_control(*character)) {
      append_utf8(out, *character);
    } else if (character && *character >= 0x80) {
      out += formatted("\\u{:04x}", static_cast<std::uint32_t>(*character));
    } else {
      out += formatted("\\x{:02x}", byte);
    }
  }
  return out;
}

std::size_t width_of(std::string_view text) {
  std::size_t width = 0;
  while (!text.empty()) width += columns_of(take_character(text).value_or(U'?'));
  return width;
}

std::string shorten(std::string_view text, std::size_t width) {
  if (width_of(text) <= width) return std::string(text);
  std::string out;
  for (std::size_t used = 0; !text.empty();) {
    const char32_t character = take_character(text).value_or(U'?');
    used += columns_of(character);
    if (used >= width) break;
    append_utf8(out, character);
  }
  return width == 0 ? out : out + '~';
}

}  // namespace keel::text
