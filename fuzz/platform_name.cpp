// The name given to `pcie --lookup`. There is no answer without a sample.
#include <cstdint>
#include <cstdlib>

#include "catalog/platforms.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  const auto platforms = keel::catalog::find_platforms(bytes);
  std::uint64_t samples = 0;
  for (const keel::catalog::Platform& platform : platforms) samples += platform.samples.count;
  if (slots_do_atomics(platforms).has_value() && samples == 0) std::abort();
  return 0;
}
