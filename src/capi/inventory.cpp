// The documents of the info and ps commands.
#include "capi/boundary.hpp"
#include "machine/surroundings.hpp"
#include "report/info.hpp"
#include "report/processes.hpp"

namespace {

template <class Report>
gpukeel_status inventory_document(gpukeel_machine* machine, char** json, Report report) {
  if (json != nullptr) *json = nullptr;
  if (machine == nullptr || json == nullptr) {
    return keel::capi::refuse(GPUKEEL_BAD_ARGUMENT, "machine or json is NULL");
  }
  return keel::capi::guarded([&] {
    return keel::capi::hand_over(report(machine->machine, explain_absence(machine->machine)), json);
  });
}

}  // namespace

gpukeel_status gpukeel_info_json(gpukeel_machine* machine, char** json) {
  return inventory_document(machine, json, [](const keel::machine::Machine& opened, const auto& reasons) {
    return keel::report::info_json(opened, describe(opened, opened.all()), reasons);
  });
}

gpukeel_status gpukeel_ps_json(gpukeel_machine* machine, char** json) {
  return inventory_document(machine, json, [](const keel::machine::Machine& opened, const auto& reasons) {
    keel::machine::Processes found = find_processes(opened, opened.all());
    found.notes.insert(found.notes.end(), reasons.begin(), reasons.end());
    return keel::report::processes_json(opened, found);
  });
}
