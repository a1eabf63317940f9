// Takes out of lines what says who wrote them, or where.
#pragma once

#include <set>
#include <string>
#include <string_view>

namespace keel::text {

// Names of users and hosts, mail and network addresses, UUIDs and secrets become words in capitals. A name is
// learned from where it stands, as in a home folder or a prompt, and is then replaced wherever it occurs.
class Anonymizer {
 public:
  void add_name(std::string_view name);
  void learn(std::string_view line);
  std::string operator()(std::string_view line) const;

 private:
  std::set<std::string, std::less<>> names_;
};

}  // namespace keel::text
