#include "text/paste.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "base/strings.hpp"
#include "text/printable.hpp"

namespace keel::text {
namespace {

constexpr std::size_t not_found = std::string_view::npos;
// Bounds each look ahead, which keeps the whole linear.
constexpr std::size_t longest_markup = 200;

// A mail saved as it was sent.
std::string without_quoted_printable(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    const std::string_view code = text.substr(1, 2);
    if (text.starts_with("=\n") || text.starts_with("=\r\n")) {
      text.remove_prefix(text.find('\n') + 1);
    } else if (text[0] == '=' && code.size() == 2 &&
               code.find_first_not_of("0123456789ABCDEF") == not_found) {
      out += static_cast<char>(parse_hex(code).value_or(0));
      text.remove_prefix(3);
    } else {
      out += text[0];
      text.remove_prefix(1);
    }
  }
  return out;
}

// What follows an escape character: a colour, a cursor movement, a window title or a character set.
void skip_escape_sequence(std::string_view& text) {
  const std::string_view ahead = text.substr(0, longest_markup);
  std::size_t end = 0;
  if (ahead.starts_with('[')) {
    end = ahead.find_first_not_of("0123456789;:?<=>!", 1);
  } else if (ahead.starts_with(']')) {
    end = ahead.find_first_of("\a\x1b\n");
    if (end != not_found && ahead[end] != '\a') --end;
  } else if (ahead.starts_with('(')) {
    end = 1;
  }
  if (end < ahead.size() && ahead[end] != '\n') text.remove_prefix(end + 1);
}

void append_plainly(std::string& out, char32_t c) {
  if (c == 0xa0 || (c >= 0x2000 && c <= 0x200a) || c == 0x202f || c == 0x3000) {
    out += ' ';
  } else if ((c >= 0x2010 && c <= 0x2013) || c == 0x2212) {
    out += '-';
  } else if (c == 0x2014) {
    out += "--";
  } else if (c == 0x2018 || c == 0x2019) {
    out += '\'';
  } else if (c == 0x201c || c == 0x201d) {
    out += '"';
  } else if (c == '\r' || c == '\f' || c == 0x2028 || c == 0x2029) {
    out += '\n';
  } else if (c == '\n' || c == '\t' || !(is_control(c) || c == 0xfeff || c == 0xad || c == 0x2060)) {
    append_utf8(out, c);
  }
}

std::string plain_characters(std::string_view text) {
  std::string out;
  out.reserve(text.size());
  while (!text.empty()) {
    if (text.starts_with("\r\n") || text.starts_with("\r\r\n")) text.remove_prefix(text.find('\n'));
    // An escape character, also as pagers and editors show it.
    const std::size_t escape = text[0] == '\x1b'             ? 1
                               : text.starts_with("^[[")     ? 2
                               : text.starts_with("\u241b[") ? 3
                                                             : 0;
    if (escape != 0) {
      text.remove_prefix(escape);
      skip_escape_sequence(text);
      continue;
    }
    const auto latin1 = static_cast<unsigned char>(text[0]);
    append_plainly(out, take_character(text).value_or(latin1));
  }
  return out;
}

bool take_entity(std::string_view& text, std::string& out) {
  static constexpr auto entities = std::to_array<std::pair<std::string_view, char32_t>>(
      {{"lt", '<'}, {"gt", '>'}, {"amp", '&'}, {"quot", '"'}, {"apos", '\''}, {"nbsp", ' '}, {"plus", '+'}});
  const std::size_t end = text.substr(0, 10).find(';');
  if (end == not_found) return false;
  const std::string_view name = text.substr(1, end - 1);
  std::optional<std::uint64_t> character;
  if (name.starts_with('#')) {
    character = name.starts_with("#x") ? parse_hex(name.substr(2)) : parse_unsigned(name.substr(1));
  }
  for (const auto& [known, meant] : entities) {
    if (name == known) character = meant;
  }
  if (!character || *character > 0x10ffff || *character >> 11U == 0x1b) return false;
  append_plainly(out, static_cast<char32_t>(*character));
  text.remove_prefix(end + 1);
  return true;
}

// A tag of HTML, of a forum or of Jira. Only known names count, as programs print "<access denied>" too.
bool take_tag(std::string_view& text, std::string& out) {
  static constexpr auto html =
      std::to_array<std::string_view>({"b", "blockquote", "br", "code", "details", "div", "em", "p", "pre",
                                       "span", "strong", "summary", "tt"});
  static constexpr auto forum = std::to_array<std::string_view>({"code", "noformat", "quote", "spoiler"});
  const std::string_view ahead = text.substr(0, longest_markup);
  const std::string_view rest = ahead.substr(ahead.substr(1).starts_with('/') ? 2 : 1, 12);
  const std::string name = lower_case(rest.substr(0, rest.find_first_of(" />]}=:")));
  if ((text[0] == '<' ? std::ranges::count(html, name) : std::ranges::count(forum, name)) == 0) return false;
  const std::size_t end = ahead.find(text[0] == '<' ? '>' : text[0] == '[' ? ']' : '}');
  if (end == not_found || contains(ahead.substr(0, end), "\n")) return false;
  text.remove_prefix(end + 1);
  const bool breaks = name == "br" || name == "p" || name == "div" || name == "summary" || name == "pre";
  if (breaks && !text.starts_with('\n') && !out.empty() && out.back() != '\n') out += '\n';
  return true;
}

std::string without_tags(std::string_view text) {
  std::string out;
  out.reserve(text.size());
  while (!text.empty()) {
    const char c = text[0];
    if (c == '&' && take_entity(text, out)) continue;
    if ((c == '<' || c == '[' || c == '{') && take_tag(text, out)) continue;
    out += c;
    text.remove_prefix(1);
  }
  return out;
}

std::string_view unquoted(std::string_view line) {
  for (;;) {
    const std::size_t mark = line.find_first_not_of(" \t");
    if (mark == not_found || line[mark] != '>') return line;
    line.remove_prefix(mark + 1);
    if (line.starts_with(' ')) line.remove_prefix(1);
  }
}

bool is_fence(std::string_view line) {
  line = trim(line);
  if (!line.starts_with("```") && !line.starts_with("~~~")) return false;
  const std::string_view language = trim(line.substr(std::min(line.find_first_not_of("`~"), line.size())));
  return language.find_first_of(" :[`") == not_found;
}

void append_without_markdown(std::string& out, std::string_view line) {
  while (!line.empty()) {
    if (line[0] == '`' || line.starts_with("**")) {
      line.remove_prefix(line[0] == '`' ? 1 : 2);
      continue;
    }
    // "\-" stays: it is how lspci draws a last branch.
    if (line.size() > 1 && line[0] == '\\' && contains("\\[]_*+|<>#()", line.substr(1, 1))) {
      line.remove_prefix(1);
    }
    out += line[0];
    line.remove_prefix(1);
  }
}

// Some editors follow every line with a blank one. A few lines like that are just paragraphs.
bool is_double_spaced(std::string_view text) {
  constexpr std::size_t fewest_lines = 40;
  std::size_t filled = 0, adjacent = 0;
  for (bool after_text = false; !text.empty();) {
    const bool has_text = !trim(take_until(text, '\n')).empty();
    filled += has_text ? 1U : 0U;
    adjacent += has_text && after_text ? 1U : 0U;
    after_text = has_text;
  }
  return filled >= fewest_lines && adjacent * fewest_lines < filled;
}

}  // namespace

// Windows PowerShell redirects output as UTF-16. Without a mark, its zero bytes give it away.
std::optional<bool> utf16_is_big_endian(std::string_view bytes) {
  if (bytes.starts_with("\xff\xfe")) return false;
  if (bytes.starts_with("\xfe\xff")) return true;
  const std::string_view start = bytes.substr(0, 512);
  std::array<std::size_t, 2> zeros{};
  for (std::size_t i = 0; i < start.size(); ++i) zeros[i % 2] += start[i] == '\0' ? 1U : 0U;
  const auto [few, many] = std::minmax(zeros[0], zeros[1]);
  if (many * 3 <= start.size() || few * 8 > many) return std::nullopt;
  return zeros[0] > zeros[1];
}

std::string utf8_of_utf16(std::string_view bytes, bool big_endian) {
  const auto unit_at = [&](std::size_t at) -> char32_t {
    if (at + 1 >= bytes.size()) return 0;
    const auto byte = [&](std::size_t i) { return char32_t{static_cast<unsigned char>(bytes[at + i])}; };
    return big_endian ? byte(0) << 8U | byte(1) : byte(1) << 8U | byte(0);
  };
  std::string out;
  for (std::size_t at = 0; at + 1 < bytes.size(); at += 2) {
    char32_t character = unit_at(at);
    if (character >> 10U == 0x36 && unit_at(at + 2) >> 10U == 0x37) {
      at += 2;
      character = 0x10000 + ((character & 0x3ffU) << 10U | (unit_at(at) & 0x3ffU));
    }
    append_utf8(out, character >> 11U == 0x1b ? U'\ufffd' : character);
  }
  return out;
}

std::string clean_paste(std::string_view bytes) {
  const auto big_endian = utf16_is_big_endian(bytes);
  std::string text = big_endian ? utf8_of_utf16(bytes, *big_endian) : std::string(bytes);
  const bool soft_breaks = contains(text, "=\n") || contains(text, "=\r\n");
  if ((soft_breaks && (contains(text, "=3D") || contains(text, "\n=09"))) || contains(text, "=3D00,")) {
    text = without_quoted_printable(text);
  }
  text = without_tags(plain_characters(text));
  std::string out;
  out.reserve(text.size() + 1);
  for (std::string_view rest = text; !rest.empty(); out += '\n') {
    const std::string_view line = unquoted(take_until(rest, '\n'));
    if (!is_fence(line)) append_without_markdown(out, line);
  }
  return out;
}

std::vector<PastedLine> lines_of(std::string_view cleaned) {
  std::vector<PastedLine> lines;
  const std::size_t gap = is_double_spaced(cleaned) ? 2 : 1;
  std::size_t blanks = 0;
  for (std::size_t number = 1; !cleaned.empty(); ++number) {
    const std::string_view line = take_until(cleaned, '\n');
    const std::string_view text = trim(line);
    blanks = text.empty() ? blanks + 1 : 0;
    if (text.empty() && blanks != gap) continue;
    std::size_t indent = 0;
    for (const char c : line.substr(0, line.find_first_not_of(" \t"))) {
      indent += c == '\t' ? 8 - indent % 8 : 1;
    }
    lines.push_back({number, indent, text});
  }
  return lines;
}

}  // namespace keel::text
