#include "doctor/symptoms.hpp"

#include "base/strings.hpp"
#include "catalog/embedded.hpp"
#include "catalog/tsv.hpp"
#include "doctor/causes.hpp"
#include "doctor/questions.hpp"

namespace keel::doctor {
namespace {

bool is_among(std::string_view cause, std::string_view list) {
  return std::ranges::count(split(list, ' '), cause) > 0;
}

bool is_ruled_out(const Facts& facts, std::string_view cause) {
  constexpr std::string_view only_amd =
      "kfd-permission pcie-atomics-missing gfx-override-wrong igpu-selected mixed-rocm-versions "
      "firmware-regression "
      "kernel-runtime-mismatch apu-memory-limit gpu-hang-reset ipc-on-vmm ipc-mode-mismatch";
  constexpr std::string_view plain_on_a_machine =
      "kfd-permission container-no-devices visible-devices-conflict gfx-override-wrong gpu-too-old";
  const bool is_on_host = find_cause(cause)->is_on_host;
  const auto lacks = [&](std::string_view start) {
    return !facts.gpus.empty() &&
           std::ranges::none_of(facts.gpus, [&](const Gpu& gpu) { return gpu.target.starts_with(start); });
  };
  if (cause.starts_with("nvidia-") && is_only(facts, gpu::Vendor::amd)) return true;
  if ((is_among(cause, only_amd) || cause.starts_with("wsl-")) && is_only(facts, gpu::Vendor::nvidia)) {
    return true;
  }
  if (is_on_wsl(facts) ? is_on_host || cause == "kfd-permission" : cause.starts_with("wsl-")) return true;
  if (cause == "firmware-regression" || cause == "kernel-runtime-mismatch") return lacks("gfx115");
  if (cause == "apu-memory-limit") return !facts.gpus.empty() && std::ranges::none_of(facts.gpus, &Gpu::apu);
  if (cause == "gfx-override-wrong" && facts.settings("HSA_OVERRIDE_GFX_VERSION") && !facts.gpus.empty()) {
    return true;
  }
  if (cause == "igpu-selected" && facts.has_machine) {
    return working_gpus(facts).size() == facts.gpus_where([](const Gpu& gpu) { return gpu.listed; }).size();
  }
  return facts.has_machine && cause != "gpu-hang-reset" &&
         (is_on_host || is_among(cause, plain_on_a_machine));
}

bool is_same_place(const Evidence& one, const Evidence& other) {
  return one.source == other.source && one.line == other.line;
}

bool is_quoted(const Evidence& line, std::span<const Finding> findings) {
  return std::ranges::any_of(findings, [&](const Finding& finding) {
    return std::ranges::any_of(finding.evidence,
                               [&](const Evidence& quoted) { return is_same_place(quoted, line); });
  });
}

Seen lines_of_row(const Facts& facts, const catalog::Rows& row) {
  return facts.shown(sign_called(row["sign"]).value());
}

}  // namespace

std::optional<Symptom> open_symptom(const Facts& facts, std::span<const Finding> findings) {
  Seen harmless;
  for (catalog::Rows rows(catalog::doctor_symptoms()); rows.next();) {
    if (rows["candidates"].empty()) harmless = harmless + lines_of_row(facts, rows);
  }
  const bool has_fault = std::ranges::count(findings, Severity::fault, &Finding::severity) > 0;
  for (catalog::Rows rows(catalog::doctor_symptoms()); rows.next() && !rows["candidates"].empty();) {
    const Seen lines = lines_of_row(facts, rows).where([&](const Sighting& one) {
      return !harmless.where(
          [&](const Sighting& other) { return is_same_place(one.evidence, other.evidence); });
    });
    if (!lines) continue;
    Symptom symptom{facts.speaker, (*lines.begin())->evidence, rows["meaning"], {}, rows["command"]};
    for (const std::string_view cause : split(rows["candidates"], ',')) {
      if (cause != "?" && !is_ruled_out(facts, cause) &&
          std::ranges::count(findings, cause, &Finding::id) == 0) {
        symptom.candidates.push_back(cause);
      }
    }
    if (has_fault && symptom.candidates.empty()) return std::nullopt;
    // What was run already will not decide.
    const bool was_run =
        facts.has_machine && (symptom.command == "gpukeel doctor" ||
                              (facts.ran_command && contains(symptom.command, "-- COMMAND")));
    if (was_run) symptom.command = "gpukeel doctor --probe";
    if (facts.probed && contains(symptom.command, "--probe")) symptom.command = "sudo dmesg";
    return symptom;
  }
  return std::nullopt;
}

std::vector<Symptom> harmless_lines(const Facts& facts, std::span<const Finding> findings) {
  std::vector<Symptom> found;
  const bool gave_up =
      facts.shown(Sign::init_failed) || std::ranges::count(findings, "firmware-missing", &Finding::id) > 0;
  for (catalog::Rows rows(catalog::doctor_symptoms()); rows.next();) {
    const Seen lines = rows["candidates"].empty() ? lines_of_row(facts, rows) : Seen();
    if (!lines || is_quoted((*lines.begin())->evidence, findings) ||
        (gave_up && (*lines.begin())->sign == Sign::firmware_absent)) {
      continue;
    }
    found.push_back({facts.speaker, (*lines.begin())->evidence, rows["meaning"], {}, ""});
  }
  return found;
}

}  // namespace keel::doctor
