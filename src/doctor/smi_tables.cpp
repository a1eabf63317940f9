#include "doctor/smi_tables.hpp"

#include "base/strings.hpp"

namespace keel::doctor {
namespace {

constexpr std::size_t most_table_cells = 256;

std::vector<std::string_view> cells_of(std::string_view row) {
  std::vector<std::string_view> cells;
  while (!trim(row).empty() && cells.size() < 40) {
    if (const std::string_view cell = take_word(row); cell != "|") cells.push_back(cell);
  }
  return cells;
}

std::optional<double> number_before(std::string_view cell, std::string_view unit) {
  return cell.ends_with(unit) ? parse_real(cell.substr(0, cell.size() - unit.size())) : std::nullopt;
}

class TableReader {
 public:
  TableReader(Facts& facts, const std::string& source) : facts_(facts), source_(source) {}

  void read(const Statement& statement) {
    const std::string_view row = statement.text;
    if (row.size() > 200 || noted_ > most_table_cells) return;
    statement_ = &statement;
    const auto cells = cells_of(row);
    if (cells.size() < 4) return;
    if (row.starts_with('|')) read_nvidia(cells);
    // rocm-smi: "0  1  0x738c, 4106  45.0°C  34.0W ... 99%  0%", of which the last two are memory and load.
    if (!parse_unsigned(cells.front()) || !contains(row, "%")) return;
    for (const std::string_view cell : cells) {
      for (const std::string_view unit : {"\u00b0C", "c"}) {
        if (const auto degrees = number_before(cell, unit)) note(Sign::temperature, *degrees);
      }
    }
    const auto share = number_before(cells[cells.size() - 2], "%");
    // Older tables end in two shares of overclocking, and have no power cap before them.
    if (share && cells.back().ends_with('%') && cells[cells.size() - 3].ends_with('W')) {
      note(Sign::memory_held, *share);
    }
  }

 private:
  // "| 0  Tesla T4  On | 00000000:00:1E.0 Off | 2 |", and then "| N/A 93C P0 70W / 70W | 14MiB / 15360MiB |
  // 0% ..."
  void read_nvidia(const std::vector<std::string_view>& cells) {
    if (const auto errors = parse_real(cells.back());
        errors && cells.size() > 4 && PciAddress::parse(cells[cells.size() - 3])) {
      note(Sign::ecc_count, *errors);
    }
    if (const auto degrees = number_before(cells[1], "C")) note(Sign::temperature, *degrees);
    for (std::size_t i = 0; i + 2 < cells.size(); ++i) {
      const auto used = number_before(cells[i], "MiB");
      const auto total = number_before(cells[i + 2], "MiB");
      if (used && total > 0 && *used >= 2048) note(Sign::memory_held, 100 * *used / *total);
    }
  }

  void note(Sign sign, double value) {
    ++noted_;
    std::vector<std::string> cells;
    for (const std::string_view cell : split(statement_->text, ' ')) cells.emplace_back(cell);
    facts_.sightings.push_back(
        {sign, {source_, statement_->line, join(cells, " ")}, formatted("{:.0f}", value), true});
  }

  Facts& facts_;
  const std::string& source_;
  const Statement* statement_ = nullptr;
  std::size_t noted_ = 0;
};

}  // namespace

void add_smi_tables(Facts& facts, std::span<const Statement> statements, const std::string& source) {
  TableReader reader(facts, source);
  for (const Statement& statement : statements) reader.read(statement);
}

}  // namespace keel::doctor
