// A screen's worth of styled text, made without a terminal.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace keel::cli::top {

enum class Ink : std::uint8_t { plain, faint, strong, inverse, green, yellow, red, cyan, magenta };

struct Span {
  std::string text;  // Printable.
  Ink ink = Ink::plain;
};
using Line = std::vector<Span>;

// Shares from 0 to 1, oldest first. Nothing where the reading was absent.
using Shares = std::vector<std::optional<double>>;

class Canvas {
 public:
  Canvas(std::size_t width, std::size_t height, bool unicode)
      : width_(width), height_(height), unicode_(unicode) {}

  std::size_t width() const { return width_; }
  std::size_t rows_left() const { return height_ - std::min(height_, lines_.size()); }
  const std::vector<Line>& lines() const { return lines_; }

  // What does not fit on the screen is dropped.
  void next_line();
  void put(std::string_view words, Ink ink = Ink::plain);
  void put_left(std::string_view words, std::size_t columns, Ink ink = Ink::plain);
  void put_right(std::string_view words, std::size_t columns, Ink ink = Ink::plain);
  void put_gauge(std::optional<double> share, std::size_t columns, Ink ink);
  // One row of a graph that is `rows` high, counted from the top. The newest share is at the right.
  void put_graph_row(const Shares& shares, std::size_t columns, std::size_t row, std::size_t rows, Ink ink);

 private:
  std::string safe(std::string_view words) const;
  void append(std::string printable, Ink ink);

  std::size_t width_, height_;
  bool unicode_;
  std::vector<Line> lines_;
  std::size_t column_ = 0;
};

}  // namespace keel::cli::top
