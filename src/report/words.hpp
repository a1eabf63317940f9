// Numbers and lists as people read them.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace keel::report {

// At most `decimals` places, without zeros at the end.
std::string decimal(double value, int decimals);
// "32 GiB", "1.19 GiB", "512 B"
std::string byte_size(double bytes);
// A value in a base unit: "34 W", "1502 MHz", "12 %".
std::string quantity(double value, std::string_view unit);
// Of ascending numbers: "0-3, 6".
std::string ranges(const std::vector<std::size_t>& numbers);
// "GPU 2", "GPUs 0-3, 6"
std::string gpus_named(const std::vector<std::size_t>& indices);

// Equal texts, each once and in the order of first use, with the numbers that it is about.
using Groups = std::vector<std::pair<std::string, std::vector<std::size_t>>>;
void add_to_group(Groups& groups, const std::string& text, std::size_t number);

}  // namespace keel::report
