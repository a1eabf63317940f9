// gpukeel for C++17 and later: an inline wrapper over <gpukeel/gpukeel.h>.
#ifndef GPUKEEL_GPUKEEL_HPP
#define GPUKEEL_GPUKEEL_HPP

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <gpukeel/gpukeel.h>

namespace gpukeel {

// A fault of the call. A GPU that has no value to give is not one: see Reading.
class Error : public std::runtime_error {
 public:
  Error(gpukeel_status status, const std::string& message) : std::runtime_error(message), status_(status) {}
  gpukeel_status status() const noexcept { return status_; }

 private:
  gpukeel_status status_;
};

namespace detail {

inline gpukeel_status check(gpukeel_status status) {
  if (status >= GPUKEEL_BAD_ARGUMENT) throw Error(status, gpukeel_last_error());
  return status;
}

// `call(&json)` is a function that returns a document.
template <class Call>
std::string document(Call call) {
  char* json = nullptr;
  check(call(&json));
  const std::unique_ptr<char, void (*)(char*)> owner(json, gpukeel_free);
  return json;
}

inline std::string support_document(gpukeel_machine* machine, const std::string& names,
                                    const std::string& rocm) {
  return document([&](char** json) {
    return gpukeel_support_json(machine, names.c_str(), rocm.empty() ? nullptr : rocm.c_str(), json);
  });
}

inline std::string check_document(gpukeel_machine* machine, const std::vector<std::string>& inputs,
                                  gpukeel_check_options options) {
  std::vector<const char*> names;
  names.reserve(inputs.size());
  for (const std::string& input : inputs) names.push_back(input.c_str());
  options.size = sizeof options;
  return document(
      [&](char** json) { return gpukeel_check_json(machine, names.data(), names.size(), &options, json); });
}

}  // namespace detail

// A value with its unit and source, or the reason why there is none.
struct Reading {
  std::optional<double> value;
  std::string_view unit;
  std::string_view source;  // Empty without a value.
  std::uint32_t notes = 0;  // GPUKEEL_NOTE_ bits.
  gpukeel_status status = GPUKEEL_UNSUPPORTED;

  // "asleep"; empty if there is a value.
  std::string_view why() const noexcept { return value ? "" : gpukeel_status_name(status); }
};

// Keeps its machine open.
class Gpu {
 public:
  std::size_t index() const noexcept { return index_; }
  std::string name() const { return property(GPUKEEL_NAME).value_or(""); }
  std::string vendor() const { return property(GPUKEEL_VENDOR).value_or(""); }
  std::string pci_address() const { return property(GPUKEEL_PCI_ADDRESS).value_or(""); }
  std::optional<std::string> pci_id() const { return property(GPUKEEL_PCI_ID); }
  std::optional<std::string> uuid() const { return property(GPUKEEL_UUID); }
  std::optional<std::string> target() const { return property(GPUKEEL_TARGET); }
  std::optional<std::string> driver() const { return property(GPUKEEL_DRIVER); }

  // Blocks while the GPU hangs.
  Reading read(gpukeel_metric metric) const {
    Reading reading;
    double value = 0;
    const char* source = nullptr;
    reading.status =
        detail::check(gpukeel_read_detail(machine_.get(), index_, metric, &value, &source, &reading.notes));
    reading.unit = gpukeel_metric_unit(metric);
    if (reading.status == GPUKEEL_OK) {
      reading.value = value;
      reading.source = source;
    }
    return reading;
  }

 private:
  friend class Machine;
  Gpu(std::shared_ptr<gpukeel_machine> machine, std::size_t index)
      : machine_(std::move(machine)), index_(index) {}

  std::optional<std::string> property(gpukeel_property which) const {
    const char* text = gpukeel_gpu_property(machine_.get(), index_, which);
    return text == nullptr ? std::nullopt : std::optional<std::string>(text);
  }

  std::shared_ptr<gpukeel_machine> machine_;
  std::size_t index_;
};

// Copies share one open machine.
class Machine {
 public:
  // This machine, or the root that GPUKEEL_ROOT names.
  Machine() : machine_(open(nullptr)) {}
  // A folder that holds sys/, or a snapshot.
  explicit Machine(const std::string& root) : machine_(open(root.c_str())) {}

  std::vector<Gpu> gpus() const {
    std::vector<Gpu> all;
    all.reserve(gpukeel_gpu_count(handle()));
    for (std::size_t i = 0; i < gpukeel_gpu_count(handle()); ++i) all.push_back(Gpu(machine_, i));
    return all;
  }

  // By index, PCI address or UUID.
  Gpu find(const std::string& name) const {
    std::size_t index = 0;
    detail::check(gpukeel_find_gpu(handle(), name.c_str(), &index));
    return {machine_, index};
  }

  // The GPU that is the runtime's device of that ordinal; nothing if there is none, or no sure one.
  std::optional<Gpu> find_device(gpukeel_runtime runtime, int ordinal) const {
    std::size_t index = 0;
    const gpukeel_status status = gpukeel_find_device(handle(), runtime, ordinal, &index, nullptr);
    if (status == GPUKEEL_AMBIGUOUS || status == GPUKEEL_NO_SUCH_GPU) return std::nullopt;
    detail::check(status);
    return Gpu(machine_, index);
  }

  // What `gpukeel map --json` prints.
  std::string map_json() const {
    return detail::document([&](char** json) { return gpukeel_map_json(handle(), json); });
  }

  // What `gpukeel info --json` and `gpukeel ps --json` print.
  std::string info_json() const {
    return detail::document([&](char** json) { return gpukeel_info_json(handle(), json); });
  }
  std::string ps_json() const {
    return detail::document([&](char** json) { return gpukeel_ps_json(handle(), json); });
  }

  // What `gpukeel pcie --json` prints.
  std::string pcie_json() const {
    return detail::document([&](char** json) { return gpukeel_pcie_json(handle(), json); });
  }

  // What `gpukeel doctor --json` prints, perhaps joined with a program's output.
  std::string doctor_json(std::string_view text = {}) const {
    return detail::document(
        [&](char** json) { return gpukeel_doctor_json(handle(), text.data(), text.size(), json); });
  }

  // What `gpukeel support NAMES --here --json` prints.
  std::string support_json(const std::string& names = "", const std::string& rocm = "") const {
    return detail::support_document(handle(), names, rocm);
  }

  // What `gpukeel check INPUTS --json` prints.
  std::string check_json(const std::vector<std::string>& inputs,
                         const gpukeel_check_options& options = {}) const {
    return detail::check_document(handle(), inputs, options);
  }

  gpukeel_machine* handle() const noexcept { return machine_.get(); }

 private:
  static std::shared_ptr<gpukeel_machine> open(const char* root) {
    gpukeel_machine* machine = nullptr;
    detail::check(gpukeel_open(root, &machine));
    return {machine, gpukeel_close};
  }

  std::shared_ptr<gpukeel_machine> machine_;
};

// The same for pasted lspci or dmesg text.
inline std::string pcie_text_json(std::string_view text) {
  return detail::document(
      [&](char** json) { return gpukeel_pcie_text_json(text.data(), text.size(), json); });
}

// What the doctor finds in pasted text alone.
inline std::string doctor_text_json(std::string_view text) {
  return detail::document([&](char** json) {
    return gpukeel_doctor_json(nullptr, text.empty() ? "" : text.data(), text.size(), json);
  });
}

// Which libraries support the GPUs named, from the table alone. Without names, the whole matrix.
inline std::string support_json(const std::string& names = "", const std::string& rocm = "") {
  return detail::support_document(nullptr, names, rocm);
}

// The same as Machine::check_json, for GPUs that the options name, or else for this computer's.
inline std::string check_json(const std::vector<std::string>& inputs,
                              const gpukeel_check_options& options = {}) {
  return detail::check_document(nullptr, inputs, options);
}

// Keeps its meter running. Copies are the same window.
class Window {
 public:
  void end() const { detail::check(gpukeel_window_end(state_->meter.get(), state_->id)); }

  // Nothing if it is unknown; json() says why. Both may wait for the sensors.
  std::optional<gpukeel_energy> energy(const Gpu& gpu) const {
    gpukeel_energy found{};
    const auto status =
        detail::check(gpukeel_window_energy(state_->meter.get(), state_->id, gpu.index(), &found));
    return status == GPUKEEL_OK ? std::optional(found) : std::nullopt;
  }
  std::string json() const {
    return detail::document(
        [&](char** json) { return gpukeel_window_json(state_->meter.get(), state_->id, json); });
  }

 private:
  friend class Meter;
  struct State {
    std::shared_ptr<gpukeel_meter> meter;
    gpukeel_window id = 0;
    ~State() { gpukeel_window_release(meter.get(), id); }
  };
  Window() = default;
  std::shared_ptr<State> state_ = std::make_shared<State>();
};

// Copies share one sampler.
class Meter {
 public:
  explicit Meter(const Machine& machine = Machine()) {
    gpukeel_meter* meter = nullptr;
    detail::check(gpukeel_meter_open(machine.handle(), &meter));
    meter_.reset(meter, gpukeel_meter_close);
  }

  Window begin(const std::string& name = "") const {
    Window window;
    window.state_->meter = meter_;
    detail::check(gpukeel_window_begin(meter_.get(), name.c_str(), &window.state_->id));
    return window;
  }

 private:
  std::shared_ptr<gpukeel_meter> meter_;
};

// The efficiency monitor. Nothing here throws: what goes wrong goes to the handler, and the figures are
// absent.
class Monitor {
 public:
  Monitor(gpukeel_runtime runtime, int ordinal, gpukeel_monitor_options options = {}) noexcept {
    options.size = sizeof options;
    options.runtime = runtime;
    options.ordinal = ordinal;
    gpukeel_monitor* monitor = nullptr;
    gpukeel_monitor_open(&options, &monitor);
    monitor_.reset(monitor);
  }

  // False if it is off, or has nothing to read.
  explicit operator bool() const noexcept { return monitor_ != nullptr; }

  void start() const noexcept { gpukeel_monitor_start(monitor_.get()); }
  void stop() const noexcept { gpukeel_monitor_stop(monitor_.get()); }

  // Of the latest region. Without a type, there is no work to rate.
  gpukeel_figures figures(double operations = 0, const char* type = nullptr,
                          double seconds = 0) const noexcept {
    const gpukeel_work work{sizeof work, operations, type, seconds};
    gpukeel_figures found{};
    found.size = sizeof found;
    gpukeel_monitor_figures(monitor_.get(), type != nullptr ? &work : nullptr, &found);
    return found;
  }
  std::string text(gpukeel_format format, double operations = 0, const char* type = nullptr,
                   double seconds = 0) const noexcept {
    const gpukeel_work work{sizeof work, operations, type, seconds};
    try {
      return detail::document([&](char** text) {
        return gpukeel_monitor_text(monitor_.get(), type != nullptr ? &work : nullptr, format, text);
      });
    } catch (const std::exception&) {
      return {};
    }
  }

 private:
  std::unique_ptr<gpukeel_monitor, void (*)(gpukeel_monitor*)> monitor_{nullptr, gpukeel_monitor_close};
};

inline gpukeel_memory classify(gpukeel_runtime runtime, const void* pointer) {
  gpukeel_memory memory{};
  memory.size = sizeof memory;
  detail::check(gpukeel_classify(runtime, pointer, &memory));
  return memory;
}

// What an export and an import have in common. Either ends with its object.
class Share {
 public:
  const gpukeel_memory& memory() const noexcept { return memory_; }
  void* pointer() const noexcept { return memory_.pointer; }
  std::size_t bytes() const noexcept { return memory_.bytes; }

  // False once the owner has ended, withdrawn it, or freed or remapped the memory. Throws if it does not
  // answer.
  bool is_current(double seconds = 0) const {
    const gpukeel_status status = gpukeel_share_check(share_.get(), seconds);
    return status != GPUKEEL_WITHDRAWN && detail::check(status) == GPUKEEL_OK;
  }

 protected:
  Share() = default;

  void adopt(gpukeel_share* share) {
    share_.reset(share);
    memory_.size = sizeof memory_;
    detail::check(gpukeel_share_memory(share, &memory_));
  }

 private:
  std::unique_ptr<gpukeel_share, void (*)(gpukeel_share*)> share_{nullptr, gpukeel_share_release};
  gpukeel_memory memory_{};
};

class Export : public Share {
 public:
  Export(gpukeel_runtime runtime, void* pointer, std::size_t bytes = 0) {
    gpukeel_share* share = nullptr;
    detail::check(gpukeel_share_export(runtime, pointer, bytes, &token_, &share));
    adopt(share);
  }

  const gpukeel_token& token() const noexcept { return token_; }

 private:
  gpukeel_token token_{};
};

class Import : public Share {
 public:
  explicit Import(const gpukeel_token& token, int device = GPUKEEL_OWNERS_GPU, double seconds = 0) {
    gpukeel_share* share = nullptr;
    detail::check(gpukeel_share_import(&token, device, seconds, &share));
    adopt(share);
  }
};

}  // namespace gpukeel

#endif  // GPUKEEL_GPUKEEL_HPP
