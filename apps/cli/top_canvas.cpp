#include "cli/top_canvas.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "text/printable.hpp"

namespace keel::cli::top {

void Canvas::next_line() {
  column_ = rows_left() > 0 ? 0 : width_;
  if (rows_left() > 0) lines_.emplace_back();
}

std::string Canvas::safe(std::string_view words) const {
  std::string shown = text::printable(words);
  if (unicode_) return shown;
  std::string ascii;
  for (std::string_view rest = shown; !rest.empty();) {
    const char32_t letter = text::take_character(rest).value_or('?');
    ascii.push_back(letter < 0x80 ? static_cast<char>(letter) : '?');
  }
  return ascii;
}

void Canvas::append(std::string printable, Ink ink) {
  if (column_ >= width_ || lines_.empty() || printable.empty()) return;
  std::size_t columns = text::width_of(printable);
  if (columns > width_ - column_) {
    columns = width_ - column_;
    const bool only_blanks = printable.find_first_not_of(' ') == std::string::npos;
    printable = only_blanks ? std::string(columns, ' ') : text::shorten(printable, columns);
  }
  column_ += columns;
  lines_.back().push_back({std::move(printable), ink});
}

void Canvas::put(std::string_view words, Ink ink) { append(safe(words), ink); }

void Canvas::put_left(std::string_view words, std::size_t columns, Ink ink) {
  const std::string shown = text::shorten(safe(words), columns);
  append(shown, ink);
  append(std::string(columns - std::min(columns, text::width_of(shown)), ' '), ink);
}

void Canvas::put_right(std::string_view words, std::size_t columns, Ink ink) {
  const std::string shown = text::shorten(safe(words), columns);
  append(std::string(columns - std::min(columns, text::width_of(shown)), ' ') + shown, ink);
}

void Canvas::put_gauge(std::optional<double> share, std::size_t columns, Ink ink) {
  if (!share) {
    append(std::string(columns, ' '), Ink::plain);
    return;
  }
  const auto full =
      static_cast<std::size_t>(std::lround(std::clamp(*share, 0.0, 1.0) * static_cast<double>(columns)));
  std::string filled;
  std::string empty;
  for (std::size_t i = 0; i < full; ++i) filled += unicode_ ? "■" : "#";
  for (std::size_t i = full; i < columns; ++i) empty += unicode_ ? "·" : ".";
  append(filled, ink);
  append(empty, Ink::faint);
}

void Canvas::put_graph_row(const Shares& shares, std::size_t columns, std::size_t row, std::size_t rows,
                           Ink ink) {
  static constexpr std::array blocks{" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  static constexpr std::array letters{" ", "_", "_", ".", "-", "-", "=", "#", "#"};
  const std::size_t shown = std::min(columns, shares.size());
  std::string drawn(columns - shown, ' ');
  for (std::size_t i = shares.size() - shown; i < shares.size(); ++i) {
    const std::optional<double>& share = shares[i];
    // Zero has a floor line, so that it differs from a gap.
    const long eighths =
        share ? std::max(1L, std::lround(std::clamp(*share, 0.0, 1.0) * 8 * static_cast<double>(rows))) : 0;
    const long own = std::clamp(eighths - 8 * static_cast<long>(rows - 1 - row), 0L, 8L);
    drawn += (unicode_ ? blocks : letters)[static_cast<std::size_t>(own)];
  }
  append(drawn, ink);
}

}  // namespace keel::cli::top
