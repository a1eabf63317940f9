#include "doctor/causes.hpp"

#include <algorithm>

#include "base/format.hpp"
#include "catalog/embedded.hpp"
#include "catalog/tsv.hpp"

namespace keel::doctor {

const std::vector<Cause>& all_causes() {
  static const std::vector<Cause> causes = [] {
    std::vector<Cause> all;
    for (catalog::Rows rows(catalog::doctor_causes()); rows.next();) {
      all.push_back({rows["id"],
                     rows["title"],
                     rows["why"],
                     rows["prints"],
                     rows["detect"],
                     rows["confirm"],
                     rows["expect"],
                     rows["level"] == "host",
                     split(rows["explains"], ','),
                     {}});
      for (std::string_view thread : split(rows["sources"], ',')) {
        const std::string_view repository = take_until(thread, '#');
        all.back().sources.push_back(formatted("https://github.com/{}/issues/{}", repository, thread));
      }
    }
    return all;
  }();
  return causes;
}

const Cause* find_cause(std::string_view id) {
  const auto found = std::ranges::find(all_causes(), id, &Cause::id);
  return found == all_causes().end() ? nullptr : &*found;
}

}  // namespace keel::doctor
