// All of `pcie FILE`, from the bytes to both reports.

#include "base/strings.hpp"
#include "report/pcie.hpp"
#include "target.hpp"

void fuzz(std::string_view bytes) {
  const std::array pastes{std::string(bytes)};
  const auto facts = keel::machine::pcie_from_pastes(pastes);
  if (!facts) return;
  const keel::machine::PcieSurvey survey = survey_pcie(*facts);
  keel::report::pcie_json(nullptr, survey);
  require(!keel::contains(keel::report::pcie_text(nullptr, survey, false), "\x1b"));
}
