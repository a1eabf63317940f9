#include "catalog/platforms.hpp"

#include <algorithm>

#include "catalog/embedded.hpp"
#include "catalog/tsv.hpp"

namespace keel::catalog {
namespace {

using Words = std::vector<std::string>;

bool is_decimal_digit(char c) { return c >= '0' && c <= '9'; }
bool is_small_letter(char c) { return c >= 'a' && c <= 'z'; }

// The signs are explained in the table.
bool fits_pattern(std::string_view pattern, std::string_view word) {
  for (; !pattern.empty(); pattern.remove_prefix(1), word.remove_prefix(1)) {
    if (pattern[0] == '*') return true;
    if (pattern[0] == '@') return std::ranges::all_of(word, is_small_letter);
    if (word.empty()) return false;
    if (pattern[0] == '[') {
      const std::string_view set = pattern.substr(1, pattern.find(']') - 1);
      bool inside = false;
      for (std::size_t i = 0; i < set.size(); ++i) {
        inside = inside || (set[i] == '-' ? word[0] > set[i - 1] && word[0] < set[i + 1] : word[0] == set[i]);
      }
      if (!inside) return false;
      pattern.remove_prefix(set.size() + 1);
    } else if (pattern[0] == '#' ? !is_decimal_digit(word[0]) : pattern[0] != '?' && pattern[0] != word[0]) {
      return false;
    }
  }
  return word.empty();
}

// Parts what people run together: "ryzen5", "i511400f", "2680v4", "rocketlake".
void add_word(Words& words, std::string_view word) {
  std::size_t cut = 0;
  for (const std::string_view brand : {"ryzen", "epyc", "xeon", "threadripper", "core", "zen", "fx"}) {
    if (word.starts_with(brand) && word != "cores") cut = brand.size();
  }
  if (fits_pattern("[ir][3579]####*", word) || fits_pattern("e[357]####*", word)) cut = 2;
  if (word.size() > 5 && fits_pattern("v#", word.substr(word.size() - 2))) cut = word.size() - 2;
  if (word.ends_with("lake")) cut = word.size() - 4;
  if (cut > 0 && cut < word.size()) {
    add_word(words, word.substr(0, cut));
    add_word(words, word.substr(cut));
    return;
  }
  words.emplace_back(word);
  if (fits_pattern("i[3579]", word)) words.emplace_back("core");
  if (fits_pattern("r[3579]", word)) words.emplace_back("ryzen");
  if (word == "tr") words.emplace_back("threadripper");
}

Words words_of_name(std::string_view name) {
  constexpr std::size_t longest_name = 300;
  std::string plain = lower_case(name.substr(0, longest_name));
  // What /proc/cpuinfo adds would pass for a model: "with Radeon 780M", "@ 3700MHz".
  for (const std::string_view tail : {"with radeon", "w/ radeon", "@"}) {
    plain.resize(std::min(plain.find(tail), plain.size()));
  }
  std::ranges::replace_if(plain, [](char c) { return !is_decimal_digit(c) && !is_small_letter(c); }, ' ');
  Words words;
  std::string_view before;
  for (const std::string_view word : split(plain, ' ')) {
    // GPUs have the same numbers as CPUs.
    const bool of_a_gpu = before == "rx" || before == "radeon" || before == "rtx" || before == "gtx";
    if (before == "v" && !words.empty() && fits_pattern("#", word)) {
      words.back() += word;
    } else if (!of_a_gpu) {
      add_word(words, word);
    }
    before = word;
  }
  // In "Ryzen 9 7900X 12-Core", that is not Intel's brand.
  for (const std::string_view brand : {"amd", "ryzen", "epyc", "threadripper"}) {
    if (std::ranges::count(words, brand) > 0) std::erase(words, "core");
  }
  return words;
}

// The number of words in the longest pattern that fits, or 0.
std::size_t best_fit(std::string_view patterns, const Words& words) {
  std::size_t best = 0;
  for (const std::string_view pattern : split(patterns, ',')) {
    const auto parts = split(pattern, ' ');
    const auto is_there = [&](std::string_view part) {
      return std::ranges::any_of(words, [&](const std::string& word) { return fits_pattern(part, word); });
    };
    if (std::ranges::all_of(parts, is_there)) best = std::max(best, parts.size());
  }
  return best;
}

bool picks_port(std::string_view choice, const Port& port) {
  if (choice.starts_with("role=")) return port.role == choice.substr(5);
  if (choice.starts_with("name=")) return port.name.ends_with(choice.substr(5));
  return fits_pattern(choice, port.id);
}

Platform platform_in(const Rows& row) {
  Platform platform{std::string(row["name"]), row["kind"], row["note"], {}, {}};
  for (const std::string_view choice : split(row["ports"], ',')) {
    for (const Port& port : all_ports()) {
      if (!picks_port(choice, port)) continue;
      platform.ports.push_back(port);
      platform.samples.add(port.samples);
    }
  }
  return platform;
}

std::vector<Platform> platforms_of_kind(std::string_view kind, const Words& words) {
  // A model that no row knows must not get the answer of its brand.
  const bool names_a_model = std::ranges::any_of(words, [](const std::string& word) {
    return std::ranges::count_if(word, is_decimal_digit) >= 4 || fits_pattern("###?*", word) ||
           fits_pattern("z#", word) || (fits_pattern("###", word) && !word.ends_with("00"));
  });
  std::vector<Platform> family;
  std::size_t best = 1;
  for (Rows rows(platforms()); rows.next();) {
    if (rows["kind"] != kind) continue;
    if (best_fit(rows["models"], words) > 0) return {platform_in(rows)};
    const std::size_t fit = names_a_model ? 0 : best_fit(rows["families"], words);
    if (fit > best) family.clear();
    if (fit >= best) family.push_back(platform_in(rows));
    best = std::max(best, fit);
  }
  return family;
}

}  // namespace

std::vector<Platform> all_platforms() {
  std::vector<Platform> all;
  for (Rows rows(platforms()); rows.next();) all.push_back(platform_in(rows));
  return all;
}

std::vector<Platform> find_platforms(std::string_view name) {
  name = trim(name);
  const bool bracketed = name.starts_with('[') && name.ends_with(']');
  if (const auto id = PciId::parse(bracketed ? name.substr(1, name.size() - 2) : name)) {
    const auto port = find_port(id, "");
    if (!port) return {};
    return {{id->text().append(port->name.empty() ? "" : " ").append(port->name),
             "port",
             "",
             {*port},
             port->samples}};
  }
  const Words words = words_of_name(name);
  std::vector<Platform> found;
  for (const std::string_view kind : {"cpu", "chipset", "other"}) {
    for (Platform& platform : platforms_of_kind(kind, words)) found.push_back(std::move(platform));
  }
  return found;
}

std::optional<bool> slots_do_atomics(const std::vector<Platform>& platforms) {
  const bool has_cpu = std::ranges::count(platforms, "cpu", &Platform::kind) > 0;
  // Within a kind the rows are alternatives. Across kinds they lie on one path, where one failure is enough.
  std::optional<bool> result;
  bool open = false;
  for (const std::string_view kind : {"cpu", "chipset", "other", "port"}) {
    std::size_t rows = 0, pass = 0, fail = 0;
    for (const Platform& platform : platforms) {
      if (platform.kind != kind || (has_cpu && kind == "chipset")) continue;
      ++rows;
      pass += platform.samples.all_pass() ? 1U : 0U;
      fail += platform.samples.all_fail() ? 1U : 0U;
    }
    if (rows == 0) continue;
    if (fail == rows) return false;
    result = true;
    open = open || pass != rows;
  }
  return open ? std::nullopt : result;
}

}  // namespace keel::catalog
