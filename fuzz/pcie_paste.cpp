// All of `pcie FILE`, from the bytes to both reports.
#include <cstdint>
#include <cstdlib>

#include "base/strings.hpp"
#include "report/pcie.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::array pastes{std::string(reinterpret_cast<const char*>(data), size)};
  const auto facts = keel::machine::pcie_from_pastes(pastes);
  if (!facts) return 0;
  const keel::machine::PcieSurvey survey = survey_pcie(*facts);
  keel::report::pcie_json(nullptr, survey);
  if (keel::contains(keel::report::pcie_text(nullptr, survey, false), "\x1b")) std::abort();
  return 0;
}
