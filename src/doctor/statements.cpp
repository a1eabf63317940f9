#include "doctor/statements.hpp"

#include <algorithm>

#include "base/strings.hpp"
#include "text/paste.hpp"

namespace keel::doctor {
namespace {

using text::is_digit;
using text::is_letter;

constexpr std::size_t longest_label = 48;

bool is_one_span(std::string_view rest) {
  const std::string_view line = trim(rest.substr(0, rest.find('\n')));
  return line.size() > 1 && line.find('`', 1) == line.size() - 1;
}

// What clean_paste would lose or leave: the marks of inline code, colour codes whose escape character did not
// survive, and the carriage returns of a progress bar, which begin no line that an editor would number.
std::string prepared(std::string_view text) {
  const bool has_line_feeds = contains(text, "\n");
  std::string out;
  out.reserve(text.size());
  std::size_t span_end = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    const auto at = [&](std::size_t place) { return place < text.size() ? text[place] : '\n'; };
    if (c == '[' && is_digit(at(i + 1)) && !out.ends_with('\x1b') && !out.ends_with("^[")) {
      const std::size_t length = text.substr(i + 1, 16).find_first_not_of("0123456789;");
      if (length != std::string_view::npos && at(i + 1 + length) == 'm' &&
          (length < 3 || at(i + 2) == ';' || at(i + 3) == ';')) {
        i += length + 1;
        continue;
      }
    }
    const bool lone_tick = c == '`' && at(i + 1) != '`' && at(i - 1) != '`';
    // A line that is inline code from end to end is that line.
    if (lone_tick && (at(i - 1) == '\n' ? is_one_span(text.substr(i)) : i == span_end)) {
      span_end = at(i - 1) == '\n' ? text.find('`', i + 1) : 0;
      continue;
    }
    out += lone_tick ? '"' : c == '\r' && has_line_feeds ? ' ' : c;
  }
  return out;
}

bool is_clock(std::string_view word) {
  return word.size() >= 8 && is_digit(word[0]) && word[2] == ':' && word[5] == ':' &&
         word.find_first_not_of("0123456789:.,Z+-") == std::string_view::npos;
}

// "2026-06-02", "2026/06/02", with or without a time after a T.
bool is_date(std::string_view word) {
  return word.size() >= 10 && word.starts_with("20") && contains("-/", word.substr(4, 1)) &&
         word[7] == word[4] && word.find_first_not_of("0123456789-/:.,TZ+") == std::string_view::npos;
}

// "host ollama[2214]:", after a time.
std::string_view without_sender(std::string_view rest) {
  std::string_view after = rest;
  const std::string_view host = take_word(after);
  const std::string_view program = take_word(after);
  const bool is_sender = program == "kernel:" || (program.ends_with("]:") && !program.starts_with('['));
  return is_sender && !host.ends_with(':') ? after : rest;
}

bool is_label(std::string_view inside) {
  const std::string name = lower_case(trim(inside));
  const bool is_time = std::ranges::count(name, ':') >= 2 ||
                       (contains(name, ".") && name.find_first_not_of("0123456789.+ ") == std::string::npos);
  return is_time || name.starts_with("rank") || name == "info" || name == "error" || name == "warning";
}

std::size_t first_word_size(std::string_view line) { return std::min(line.find(' '), line.size()); }

// Rows of a table and repeated readings are all of one length too.
bool could_go_on(const text::PastedLine& line, const text::PastedLine& next) {
  return !next.text.empty() && !contains("|+=*", line.text.substr(line.text.size() - 1)) &&
         line.text.substr(0, 4) != next.text.substr(0, 4) && without_log_label(next.text) == next.text &&
         !next.text.starts_with("$ ");
}

// A sentence or an assignment.
bool looks_whole(const text::PastedLine& line) {
  return line.text.ends_with('.') || (!contains(line.text, " ") && contains(line.text, "="));
}

class Wrapping {
 public:
  Wrapping(std::span<const text::PastedLine> lines, bool were_labelled) {
    constexpr std::size_t narrowest = 30, widest = 160;
    for (const text::PastedLine& line : lines) {
      if (contains(line.text, " ")) width_ = std::max(width_, end_of(line));
    }
    std::size_t full = 0, exact = 0;
    for (std::size_t i = 0; i + 1 < lines.size(); ++i) {
      if (!goes_on(lines[i], lines[i + 1])) continue;
      ++full;
      exact += end_of(lines[i]) + 1 >= width_ ? 1U : 0U;
    }
    // The longest line of any text is full.
    if (width_ < narrowest || width_ > widest || (full < 2 && width_ > 80) || full < lines.size() / 100) {
      width_ = 0;
    }
    in_mid_word_ = full >= 2 && exact == full;
    is_unsure_ = full < 2;
    if (is_unsure_ && were_labelled) width_ = 0;
  }

  bool goes_on(const text::PastedLine& line, const text::PastedLine& next) const {
    return width_ > 0 && !line.text.empty() && end_of(line) + 1 + first_word_size(next.text) > width_ &&
           could_go_on(line, next) && !(is_unsure_ && looks_whole(line));
  }

  // A terminal cuts anywhere; an editor only at a space or after a hyphen.
  std::string_view joint(const text::PastedLine& line, const text::PastedLine& next) const {
    const bool cut = in_mid_word_ && end_of(line) == width_ && next.indent == 0;
    return cut || (line.text.ends_with('-') && !line.text.ends_with(" -")) ? "" : " ";
  }

 private:
  static std::size_t end_of(const text::PastedLine& line) { return line.indent + line.text.size(); }

  std::size_t width_ = 0;
  bool in_mid_word_ = false, is_unsure_ = false;
};

// A label on every line may have been added after the wrapping.
bool drop_common_label(std::vector<text::PastedLine>& lines) {
  const auto is_labelled = [](const text::PastedLine& line) {
    return line.text.empty() || without_log_label(line.text) != line.text;
  };
  if (!std::ranges::all_of(lines, is_labelled)) return false;
  for (text::PastedLine& line : lines) line = {line.number, 0, without_log_label(line.text)};
  return true;
}

std::string_view without_labels(std::string_view line) {
  for (int i = 0; i < 5; ++i) line = without_log_label(line);
  // What was quoted or fenced before it was stamped.
  line.remove_prefix(std::min(line.find_first_not_of("> "), line.size()));
  return line;
}

void add_statements(std::vector<Statement>& statements, const Excerpt& excerpt) {
  const std::string cleaned = text::clean_paste(prepared(excerpt.text));
  std::vector<text::PastedLine> lines = text::lines_of(cleaned);
  const bool were_labelled = drop_common_label(lines);
  const Wrapping wrapping(lines, were_labelled);
  bool after_gap = true;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    const std::size_t number = excerpt.line + lines[i].number - 1;
    std::string whole(lines[i].text);
    std::vector<std::pair<std::size_t, std::size_t>> joints;
    for (; i + 1 < lines.size() && wrapping.goes_on(lines[i], lines[i + 1]); ++i) {
      whole.append(wrapping.joint(lines[i], lines[i + 1]));
      joints.emplace_back(whole.size(), excerpt.line + lines[i + 1].number - 1);
      whole.append(lines[i + 1].text);
    }
    const std::string_view bare = without_labels(whole);
    for (auto& [offset, line] : joints) offset -= std::min(offset, whole.size() - bare.size());
    if (!bare.empty()) statements.push_back({number, std::string(bare), after_gap, std::move(joints)});
    after_gap = bare.empty();
  }
}

}  // namespace

std::string_view without_log_label(std::string_view line) {
  if (line.starts_with('[')) {
    const std::size_t end = line.substr(0, longest_label).find(']');
    if (end == std::string_view::npos || !is_label(line.substr(1, end - 1))) return line;
    return trim(line.substr(end + (line.substr(end).starts_with("]:") ? 2 : 1)));
  }
  std::string_view rest = line.substr(0, 4 * longest_label);
  const auto from = [&](std::string_view left) {
    return trim(line.substr(std::min(line.size(), 4 * longest_label) - left.size()));
  };
  const std::string_view first = take_word(rest);
  std::string_view after_second = rest;
  const std::string_view second = take_word(after_second);
  if (is_date(first) || is_clock(first)) return from(without_sender(is_clock(second) ? after_second : rest));
  if (first.size() == 3 && is_letter(first[0]) && parse_unsigned(second) &&
      is_clock(take_word(after_second))) {
    return from(without_sender(after_second));
  }
  // Docker Compose's name of the service.
  const bool is_service = second == "|" && first.size() > 2 && is_letter(first[0]) &&
                          contains(line.substr(0, longest_label), "  | ");
  return is_service ? from(after_second) : line;
}

std::vector<Statement> statements_of(std::span<const Excerpt> excerpts) {
  std::vector<Statement> statements;
  for (const Excerpt& excerpt : excerpts) add_statements(statements, excerpt);
  return statements;
}

}  // namespace keel::doctor
