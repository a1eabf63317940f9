// Text for a terminal. Whatever goes through here is made printable, so no device or file can steer it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace keel::report {

inline constexpr std::size_t page_width = 80;

enum class Tone : std::uint8_t { plain, strong, faint, good, warning, bad };

struct Cell {
  Cell(std::string_view content, Tone shade = Tone::plain);
  Cell(const std::string& content, Tone shade = Tone::plain) : Cell(std::string_view(content), shade) {}
  Cell(const char* content, Tone shade = Tone::plain) : Cell(std::string_view(content), shade) {}

  std::string text;
  Tone tone;
};
using Row = std::vector<Cell>;

struct Column {
  enum class Kind : std::uint8_t { left, right, shrinking };  // The last gives way if the page is too narrow.
  std::string heading;
  Kind kind = Kind::left;
};

class Page {
 public:
  explicit Page(bool colour) : colour_(colour) {}

  // The cells one after another, on a line of whatever length.
  void line(const Row& cells = {});
  // Wrapped to the page.
  void paragraph(const Cell& text, std::size_t indent = 0);
  // A label, and beside it a wrapped value.
  void field(const Cell& label, const Cell& value, std::size_t label_width = 18);
  // Headings are left out if all are empty. In a short row, the last cell takes the remaining columns.
  void table(const std::vector<Column>& columns, const std::vector<Row>& rows, std::size_t indent = 0);

  const std::string& text() const { return text_; }

 private:
  void put(std::string_view text, Tone tone);
  void wrap(const Cell& text, std::size_t indent, std::size_t used);
  void end_line();

  bool colour_;
  std::string text_;
};

}  // namespace keel::report
