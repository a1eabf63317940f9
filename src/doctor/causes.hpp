// What is known of each cause, from data/doctor_causes.tsv.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace keel::doctor {

struct Cause {
  std::string_view id, title, why, prints, detect, confirm, expect;
  bool is_on_host = false;  // It cannot be mended inside a container.
  std::vector<std::string_view> explains;
  std::vector<std::string> sources;  // Addresses on the web.
};

const std::vector<Cause>& all_causes();
const Cause* find_cause(std::string_view id);

}  // namespace keel::doctor
