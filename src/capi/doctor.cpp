// The document of the doctor command.
#include "report/doctor.hpp"

#include "capi/boundary.hpp"
#include "doctor/from_machine.hpp"
#include "doctor/from_text.hpp"
#include "doctor/survey.hpp"

gpukeel_status gpukeel_doctor_json(gpukeel_machine* machine, const char* text, size_t size, char** json) {
  using keel::capi::refuse;
  if (json == nullptr) return refuse(GPUKEEL_BAD_ARGUMENT, "json is NULL");
  *json = nullptr;
  if (text == nullptr && (size > 0 || machine == nullptr)) {
    return refuse(GPUKEEL_BAD_ARGUMENT, "text is NULL");
  }
  return keel::capi::guarded([&] {
    const keel::machine::Machine* own = machine != nullptr ? &machine->machine : nullptr;
    std::vector<keel::doctor::Facts> machines(1);
    if (own != nullptr) keel::doctor::add_machine(machines[0], *own);
    if (text != nullptr) {
      keel::doctor::Sieve sieve;
      sieve.add({text, size});
      keel::doctor::add_text(machines, {"text", sieve.finish()});
    }
    if (const auto folder = own != nullptr ? own->host()->folder() : std::nullopt) {
      keel::doctor::look_for_missing_libraries(machines[0], *folder);
    }
    return keel::capi::hand_over(keel::report::doctor_json(own, keel::doctor::diagnose(machines)), json);
  });
}
