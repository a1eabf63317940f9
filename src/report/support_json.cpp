#include "base/strings.hpp"
#include "catalog/targets.hpp"
#include "report/common.hpp"
#include "report/support.hpp"
#include "report/support_words.hpp"

namespace keel::report {
namespace {

void write_claim(text::JsonWriter& json, const fit::SupportClaim& claim) {
  json.field("status", name_of(claim.status));
  json.field("reason", claim.reason);
  json.field("source", unless_empty(join(claim.sources, "; ")));
}

void write_since(text::JsonWriter& json, const fit::LibraryAnswer& answer) {
  using enum catalog::Milestone::Bound;
  const auto [bound, version] = answer.since;
  const bool known = bound == exactly || bound == at_latest;
  json.field("since", known ? std::optional(version) : std::nullopt);
  json.field("since_or_earlier", known ? std::optional(bound == at_latest) : std::nullopt);
  json.field("numbering", unless_empty(answer.library.numbering).value_or("ROCm"));
  json.field("therock_since", answer.therock_since);
}

void write_library_answer(text::JsonWriter& json, const fit::LibraryAnswer& answer) {
  json.field("library", answer.library.name);
  write_claim(json, answer.claim());
  write_since(json, answer);
  const bool incompatible = answer.claim().status == fit::Support::incompatible;
  json.field("missing_hardware", unless_empty(incompatible ? answer.library.needs : ""));
  json.field("alternative", unless_empty(answer.alternative));
  json.field("basis", answer.by_files ? "installed" : "table");
  if (answer.by_files) json.key("table").object([&] { write_claim(json, answer.table); });
  const auto write_file = [&](const fit::InstalledCode& code) {
    json.field("path", code.path);
    json.field("has_code", code.has_code);
    json.field("through", unless_empty(code.through));
  };
  json.key("installed").objects(answer.installed, write_file, Layout::flat);
}

void write_gpu_support(text::JsonWriter& json, const machine::Machine* machine, const fit::GpuSupport& gpu) {
  if (machine != nullptr && gpu.index) {
    json.field("index", gpu.index);
    json.field("pci_address", (*machine)[*gpu.index].address());
  }
  const auto known = catalog::find_target(gpu.target);
  json.field("target", unless_empty(gpu.target));
  json.field("vendor", name_of(gpu.nvidia ? gpu::Vendor::nvidia : gpu::Vendor::amd));
  json.field("product", unless_empty(gpu.product));
  json.field("family", unless_empty(known ? known->family : ""));
  if (gpu.nvidia) json.field("note", pointer_to_check(gpu));
  json.key("libraries").objects(gpu.answers, [&](const auto& answer) { write_library_answer(json, answer); });
}

}  // namespace

std::string support_json(const machine::Machine* machine, const fit::SupportSurvey& survey) {
  using Scope = fit::SupportSurvey::Scope;
  return json_document(machine, [&](text::JsonWriter& json) {
    json.field("data_date", catalog::support_date());
    json.field("newest_rocm", catalog::newest_known_release());
    json.field("rocm", survey.release);
    const auto write = [&](const fit::GpuSupport& gpu) { write_gpu_support(json, machine, gpu); };
    if (survey.scope == Scope::named && survey.gpus.size() == 1) return write(survey.gpus.front());
    json.key(survey.scope == Scope::machine ? "gpus" : "targets").objects(survey.gpus, write);
  });
}

}  // namespace keel::report
