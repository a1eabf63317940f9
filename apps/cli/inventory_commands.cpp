// list, info and ps: look once, and print.
#include "cli/command.hpp"
#include "machine/surroundings.hpp"
#include "report/info.hpp"
#include "report/list.hpp"
#include "report/processes.hpp"

namespace keel::cli {
namespace {

// `report(machine, gpus, reasons)` gives the output; the reasons say why a machine has no GPU.
template <class Report>
Outcome look_and_print(Invocation& call, Report report) {
  const auto chosen = call.open_gpus();
  KEEL_TRY(chosen);
  const std::vector<std::string> reasons = explain_absence(chosen->machine);
  if (chosen->gpus.empty() && !call.json()) return print(report::no_gpu_text(reasons, Invocation::colour()));
  return print(report(chosen->machine, chosen->gpus, reasons));
}

Outcome run_list(Invocation& call) {
  return look_and_print(call, [&](const auto& machine, const auto& gpus, const auto& reasons) {
    if (call.json()) {
      return report::list_json(machine, report::take_sample(machine, gpus, all_metrics), reasons);
    }
    return report::list_text(machine, report::take_sample(machine, gpus, report::listed_metrics),
                             Invocation::colour());
  });
}

Outcome run_info(Invocation& call) {
  return look_and_print(call, [&](const auto& machine, const auto& gpus, const auto& reasons) {
    const auto descriptions = describe(machine, gpus);
    return call.json() ? report::info_json(machine, descriptions, reasons)
                       : report::info_text(machine, descriptions, Invocation::colour());
  });
}

Outcome run_ps(Invocation& call) {
  return look_and_print(call, [&](const auto& machine, const auto& gpus, const auto& reasons) {
    machine::Processes found = find_processes(machine, gpus);
    found.notes.insert(found.notes.end(), reasons.begin(), reasons.end());
    return call.json() ? report::processes_json(machine, found)
                       : report::processes_text(machine, found, Invocation::colour());
  });
}

}  // namespace

Command list_command() {
  return {"list", "A row for each GPU (the default)", "",      "",
          {},     "  gpukeel\n  gpukeel list --json", run_list};
}

Command info_command() {
  return {"info",  "ISA, pools, caches, firmware, ECC counts and links", "", "", {}, "  gpukeel info --gpu 0",
          run_info};
}

Command ps_command() {
  return {"ps", "The processes on each GPU", "", "", {}, "  gpukeel ps --gpu 03:00.0", run_ps};
}

}  // namespace keel::cli
