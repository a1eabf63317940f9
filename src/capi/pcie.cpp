// The documents of the pcie command.
#include "report/pcie.hpp"

#include <cstdlib>

#include "capi/boundary.hpp"

using keel::capi::hand_over;

gpukeel_status gpukeel_pcie_json(gpukeel_machine* machine, char** json) {
  if (json != nullptr) *json = nullptr;
  if (machine == nullptr || json == nullptr) {
    return keel::capi::refuse(GPUKEEL_BAD_ARGUMENT, "machine or json is NULL");
  }
  return keel::capi::guarded([&] {
    return hand_over(keel::report::pcie_json(&machine->machine, survey_pcie(gather_pcie(machine->machine))),
                     json);
  });
}

gpukeel_status gpukeel_pcie_text_json(const char* text, size_t size, char** json) {
  using keel::capi::refuse;
  if (json != nullptr) *json = nullptr;
  if ((text == nullptr && size > 0) || json == nullptr) {
    return refuse(GPUKEEL_BAD_ARGUMENT, "text or json is NULL");
  }
  return keel::capi::guarded([&] {
    if (size > keel::machine::largest_paste) {
      return refuse(GPUKEEL_BAD_INPUT, keel::formatted("the text is larger than the limit of {} MiB",
                                                       keel::machine::largest_paste >> 20U));
    }
    const std::array pastes{size == 0 ? std::string() : std::string(text, size)};
    const auto facts = keel::machine::pcie_from_pastes(pastes);
    if (!facts) return refuse(GPUKEEL_BAD_INPUT, facts.error().message);
    return hand_over(keel::report::pcie_json(nullptr, survey_pcie(*facts)), json);
  });
}

void gpukeel_free(char* json) { std::free(json); }
