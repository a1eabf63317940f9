// Statuses, metrics and errors in words.
#include <algorithm>

#include "capi/boundary.hpp"

namespace keel::capi {
namespace {

// The public header spells the numbers out, since they are promised. These hold it to the tables.
#define KEEL_ROW(name, c_name, unit, description) \
  static_assert(GPUKEEL_##c_name == static_cast<int>(Metric::name));
KEEL_METRICS(KEEL_ROW)
#undef KEEL_ROW
#define KEEL_ROW(name, c_name, text) static_assert(GPUKEEL_##c_name == static_cast<int>(Why::name) + 1);
KEEL_REASONS(KEEL_ROW)
#undef KEEL_ROW
#define KEEL_ROW(name, c_name, text) \
  static_assert(GPUKEEL_NOTE_##c_name == 1U << static_cast<unsigned>(Note::name));
KEEL_NOTES(KEEL_ROW)
#undef KEEL_ROW

thread_local std::array<char, 1024> last_error{};

Term term_for(gpukeel_status status) {
  if (status > GPUKEEL_OK && static_cast<std::size_t>(status) <= reason_table.size()) {
    return about(static_cast<Why>(status - 1));
  }
  switch (status) {
    case GPUKEEL_OK: return {"ok", "success"};
    case GPUKEEL_BAD_ARGUMENT: return {"bad_argument", "an argument is NULL or out of range"};
    case GPUKEEL_BAD_INPUT: return {"bad_input", "the root or text cannot be read"};
    case GPUKEEL_NO_SUCH_GPU: return {"no_such_gpu", "no single GPU has that index or name"};
    case GPUKEEL_NO_MEMORY: return {"no_memory", "out of memory"};
    case GPUKEEL_INTERNAL_ERROR: return {"internal_error", "a fault in gpukeel"};
    case GPUKEEL_AMBIGUOUS: return {"ambiguous", "the device could be one of several GPUs"};
    case GPUKEEL_NOT_SHAREABLE: return {"not_shareable", "this memory cannot be shared"};
    case GPUKEEL_WITHDRAWN: return {"withdrawn", "the owner no longer offers this memory"};
    case GPUKEEL_NO_ANSWER: return {"no_answer", "the owner did not answer in time"};
    case GPUKEEL_OTHER_USER: return {"other_user", "the owner runs as another user"};
    case GPUKEEL_NO_RUNTIME: return {"no_runtime", "the program has not loaded that runtime"};
    case GPUKEEL_CALL_FAILED: return {"call_failed", "the runtime or the system refused a call"};
    default: return {"unknown_status", "this version of gpukeel has no such status"};
  }
}

const MetricInfo* metric_numbered(gpukeel_metric metric) {
  const auto index = static_cast<std::size_t>(metric);
  return index < metric_table.size() ? &metric_table[index] : nullptr;
}

}  // namespace

gpukeel_status refuse(gpukeel_status status, std::string_view cause) noexcept {
  last_error[cause.copy(last_error.data(), last_error.size() - 1)] = '\0';
  return status;
}

}  // namespace keel::capi

const char* gpukeel_metric_name(gpukeel_metric metric) {
  const auto* row = keel::capi::metric_numbered(metric);
  return row == nullptr ? nullptr : row->name.data();
}

const char* gpukeel_metric_unit(gpukeel_metric metric) {
  const auto* row = keel::capi::metric_numbered(metric);
  return row == nullptr ? nullptr : row->unit.data();
}

const char* gpukeel_status_name(gpukeel_status status) { return keel::capi::term_for(status).name.data(); }

const char* gpukeel_status_message(gpukeel_status status) { return keel::capi::term_for(status).text.data(); }

const char* gpukeel_version() { return GPUKEEL_VERSION; }

const char* gpukeel_last_error() { return keel::capi::last_error.data(); }
