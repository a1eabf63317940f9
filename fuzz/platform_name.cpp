// The name given to `pcie --lookup`. There is no answer without a sample.

#include "catalog/platforms.hpp"
#include "target.hpp"

void fuzz(std::string_view bytes) {
  const auto platforms = keel::catalog::find_platforms(bytes);
  std::uint64_t samples = 0;
  for (const keel::catalog::Platform& platform : platforms) samples += platform.samples.count;
  require(samples > 0 || !slots_do_atomics(platforms).has_value());
}
