#include "report/page.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include "base/strings.hpp"
#include "text/printable.hpp"

namespace keel::report {
namespace {

constexpr std::size_t narrowest_column = 8;

struct Grid {
  std::vector<std::size_t> widths;
  std::size_t gap = 2;
};

Grid grid_for(const std::vector<Column>& columns, const std::vector<Row>& rows, std::size_t room) {
  Grid grid;
  for (const Column& column : columns) grid.widths.push_back(text::width_of(column.heading));
  for (const Row& row : rows) {
    const std::size_t measured = row.size() < columns.size() && !row.empty() ? row.size() - 1 : row.size();
    for (std::size_t i = 0; i < measured; ++i) {
      grid.widths[i] = std::max(grid.widths[i], text::width_of(row[i].text));
    }
  }
  const auto total = [&] {
    return std::reduce(grid.widths.begin(), grid.widths.end()) + grid.gap * (columns.size() - 1);
  };
  const auto shrinking = std::ranges::find(columns, Column::Kind::shrinking, &Column::kind);
  if (total() > room && shrinking != columns.end()) {
    grid.gap = 1;
    std::size_t& width = grid.widths[static_cast<std::size_t>(shrinking - columns.begin())];
    while (total() > room && width > narrowest_column) --width;
  }
  return grid;
}

}  // namespace

Cell::Cell(std::string_view content, Tone shade) : text(text::printable(content)), tone(shade) {}

void Page::put(std::string_view text, Tone tone) {
  constexpr std::array<std::string_view, 6> codes{"", "1", "2", "32", "33", "1;31"};
  if (!colour_ || tone == Tone::plain || text.empty()) {
    text_ += text;
    return;
  }
  text_.append("\x1b[")
      .append(codes[static_cast<std::size_t>(tone)])
      .append("m")
      .append(text)
      .append("\x1b[0m");
}

void Page::end_line() {
  while (text_.ends_with(' ')) text_.pop_back();
  text_ += '\n';
}

void Page::line(const Row& cells) {
  for (const Cell& cell : cells) put(cell.text, cell.tone);
  end_line();
}

void Page::wrap(const Cell& text, std::size_t indent, std::size_t used) {
  std::string pending;
  for (const std::string_view word : split(text.text, ' ')) {
    if (!pending.empty() && used + text::width_of(pending) + 1 + text::width_of(word) > page_width) {
      put(pending, text.tone);
      end_line();
      text_.append(indent, ' ');
      pending.clear();
      used = indent;
    }
    pending.append(pending.empty() ? "" : " ").append(word);
  }
  put(pending, text.tone);
  end_line();
}

void Page::paragraph(const Cell& text, std::size_t indent) {
  text_.append(indent, ' ');
  wrap(text, indent, indent);
}

void Page::field(const Cell& label, const Cell& value, std::size_t label_width) {
  const std::size_t width = text::width_of(label.text);
  const std::size_t used = std::max(label_width, width + 1);
  put(label.text, label.tone);
  text_.append(used - width, ' ');
  wrap(value, label_width, used);
}

void Page::table(const std::vector<Column>& columns, const std::vector<Row>& rows, std::size_t indent) {
  const Grid grid = grid_for(columns, rows, page_width - indent);
  const auto put_row = [&](const Row& row) {
    text_.append(indent, ' ');
    std::size_t used = indent;
    for (std::size_t i = 0; i < row.size(); ++i) {
      if (row.size() < columns.size() && i + 1 == row.size()) {
        put(text::shorten(row[i].text, page_width - std::min(used, page_width - narrowest_column)),
            row[i].tone);
        break;
      }
      const std::string shown = text::shorten(row[i].text, grid.widths[i]);
      const std::size_t padding = grid.widths[i] - text::width_of(shown);
      const bool right = columns[i].kind == Column::Kind::right;
      text_.append(right ? padding : 0, ' ');
      put(shown, row[i].tone);
      text_.append((right ? 0 : padding) + grid.gap, ' ');
      used += grid.widths[i] + grid.gap;
    }
    end_line();
  };
  if (std::ranges::any_of(columns, [](const Column& column) { return !column.heading.empty(); })) {
    Row headings;
    for (const Column& column : columns) headings.emplace_back(column.heading, Tone::strong);
    put_row(headings);
  }
  for (const Row& row : rows) put_row(row);
}

}  // namespace keel::report
