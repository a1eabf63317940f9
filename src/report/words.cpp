#include "report/words.hpp"

#include <algorithm>
#include <array>

#include "base/format.hpp"
#include "base/strings.hpp"

namespace keel::report {

std::string decimal(double value, int decimals) {
  std::string text = formatted("{:.{}f}", value, decimals);
  if (!contains(text, ".")) return text;
  text.erase(text.find_last_not_of('0') + 1);
  if (text.ends_with('.')) text.pop_back();
  return text;
}

std::string byte_size(double bytes) {
  constexpr std::array<std::string_view, 5> units{"B", "KiB", "MiB", "GiB", "TiB"};
  std::size_t unit = 0;
  for (; bytes >= 1024 && unit + 1 < units.size(); ++unit) bytes /= 1024;
  return formatted("{} {}", decimal(bytes, bytes < 100 ? 2 : 1), units[unit]);
}

std::string quantity(double value, std::string_view unit) {
  if (unit == "B") return byte_size(value);
  if (unit == "Hz") return decimal(value / 1e6, 0) + " MHz";
  if (unit.empty()) return value != 0 ? "yes" : "no";
  return formatted("{} {}", decimal(value, unit == "%" || unit == "C" ? 2 : 3), unit);
}

std::string ranges(const std::vector<std::size_t>& numbers) {
  std::vector<std::string> runs;
  for (std::size_t first = 0; first < numbers.size();) {
    std::size_t last = first;
    while (last + 1 < numbers.size() && numbers[last + 1] == numbers[last] + 1) ++last;
    runs.push_back(first == last ? formatted("{}", numbers[first])
                                 : formatted("{}-{}", numbers[first], numbers[last]));
    first = last + 1;
  }
  return join(runs, ", ");
}

std::string gpus_named(const std::vector<std::size_t>& indices) {
  return formatted("GPU{} {}", indices.size() == 1 ? "" : "s", ranges(indices));
}

void add_to_group(Groups& groups, const std::string& text, std::size_t number) {
  auto found = std::ranges::find(groups, text, &Groups::value_type::first);
  if (found == groups.end()) found = groups.insert(found, {text, {}});
  if (std::ranges::count(found->second, number) == 0) found->second.push_back(number);
}

}  // namespace keel::report
