#include "text/json_writer.hpp"

#include <cmath>

#include "text/printable.hpp"

namespace keel::text {

JsonWriter& JsonWriter::key(std::string_view name) {
  value(name);
  out_ += ": ";
  after_key_ = true;
  return *this;
}

void JsonWriter::value(std::string_view text) {
  literal("\"");
  while (!text.empty()) {
    const char32_t character = take_character(text).value_or(0xfffd);
    if (character == '"' || character == '\\') {
      out_ += {'\\', static_cast<char>(character)};
    } else if (character == '\n') {
      out_ += "\\n";
    } else if (is_control(character)) {
      out_ += formatted("\\u{:04x}", static_cast<std::uint32_t>(character));
    } else {
      append_utf8(out_, character);
    }
  }
  out_ += '"';
}

void JsonWriter::value(double number) { literal(std::isfinite(number) ? formatted("{}", number) : "null"); }

void JsonWriter::open(char bracket, Layout layout) {
  literal({&bracket, 1});
  open_.push_back(!open_.empty() && open_.back() == Layout::flat ? Layout::flat : layout);
  first_ = true;
}

void JsonWriter::close(char bracket) {
  const Layout layout = open_.back();
  open_.pop_back();
  if (layout == Layout::indented && !first_) out_.append("\n").append(2 * open_.size(), ' ');
  out_ += bracket;
  first_ = false;
}

void JsonWriter::separate() {
  if (!after_key_ && !open_.empty()) {
    const bool flat = open_.back() == Layout::flat;
    if (!first_) out_ += flat ? ", " : ",";
    if (!flat) out_.append("\n").append(2 * open_.size(), ' ');
  }
  first_ = false;
  after_key_ = false;
}

void JsonWriter::literal(std::string_view text) {
  separate();
  out_ += text;
}

}  // namespace keel::text
