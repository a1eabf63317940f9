#include "report/prometheus.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/strings.hpp"
#include "energy/summary.hpp"
#include "report/list.hpp"
#include "text/printable.hpp"

namespace keel::report {
namespace {

std::string series_label(std::string_view name, std::string_view value) {
  std::string out = concatenated({name, "=\""});
  for (const char letter : text::printable(value)) {
    if (letter == '"' || letter == '\\') out.push_back('\\');
    out.push_back(letter);
  }
  return out + '"';
}

std::string_view series_suffix(std::string_view unit) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 7> suffixes{{{"W", "_watts"},
                                                                                   {"C", "_celsius"},
                                                                                   {"%", "_ratio"},
                                                                                   {"B", "_bytes"},
                                                                                   {"Hz", "_hertz"},
                                                                                   {"V", "_volts"},
                                                                                   {"RPM", "_rpm"}}};
  for (const auto& [known, suffix] : suffixes) {
    if (known == unit) return suffix;
  }
  return "";
}

class Exposition {
 public:
  explicit Exposition(const watch::View& view) : view_(view) {
    out_.reserve(4096 + view.gpus.size() * 4096);
    for (const watch::GpuView& gpu : view.gpus) labels_.push_back(labels_of(gpu.index));
  }

  std::string take() { return std::move(out_); }

  void identities() {
    family("gpus", "Number of GPUs that are watched");
    sample({}, static_cast<double>(view_.gpus.size()));
    family("gpus_with_driver", "Number of those that their compute driver has");
    sample({}, static_cast<double>(std::ranges::count_if(view_.gpus, [&](const watch::GpuView& gpu) {
             const auto& driver = view_.machine[gpu.index].device.driver;
             return driver == "amdgpu" || driver == "nvidia" || driver == gpu::wsl_driver;
           })));
    family("gpu_info", "What each GPU is");
    each([&](const watch::GpuView& gpu, std::string_view labels) {
      const gpu::Identity& own = view_.machine[gpu.index];
      sample(
          {labels, ",", series_label("vendor", name_of(own.vendor)), ",", series_label("name", own.name), ",",
           series_label("target", own.target.value_or("")), ",", series_label("uuid", own.uuid.value_or("")),
           ",", series_label("driver", own.device.driver.value_or(""))},
          1);
    });
    family("partitions", "Devices that a runtime sees on this GPU");
    each([&](const watch::GpuView& gpu, std::string_view labels) {
      const std::size_t count = view_.machine[gpu.index].partitions.size();
      if (count > 0) sample({labels}, static_cast<double>(count));
    });
  }

  void readings() {
    for (const MetricInfo& row : metric_table) {
      if (row.metric == Metric::energy) continue;
      family(concatenated({row.name, series_suffix(row.unit)}), row.description);
      each([&](const watch::GpuView& gpu, std::string_view labels) {
        if (gpu[row.metric]) sample({labels}, gpu[row.metric].value() / (row.unit == "%" ? 100 : 1));
      });
    }
  }

  void energy() {
    family("energy_joules_total", "Energy since this program started, from the checked meter", "counter");
    each([&](const watch::GpuView& gpu, std::string_view labels) {
      if (gpu.energy) sample({labels}, std::round(gpu.energy->joules * 1000) / 1000);
    });
    family("energy_unmeasured_seconds_total", "Time whose energy is missing from the total", "counter");
    each([&](const watch::GpuView& gpu, std::string_view labels) {
      if (gpu.energy) sample({labels}, std::round(gpu.energy->unmeasured_seconds * 1000) / 1000);
    });
    family("energy_method", "Where the latest energy came from: counter, power, mixed, asleep or none");
    each([&](const watch::GpuView& gpu, std::string_view labels) {
      if (!gpu.energy) return;
      const std::string_view idle = gpu.energy->asleep ? "asleep" : "none";
      sample({labels, ",method=\"", gpu.energy->method ? name_of(*gpu.energy->method) : idle, "\""}, 1);
    });
  }

  void remarks(bool with_energy) {
    family("reading_absent", "Why a reading has no sample");
    each([&](const watch::GpuView& gpu, std::string_view labels) {
      for (const MetricInfo& row : metric_table) {
        if (row.metric == Metric::energy ? !with_energy || gpu.energy : bool(gpu[row.metric])) continue;
        sample({labels, ",metric=\"", row.name, "\",reason=\"", gpu.reason(row.metric).name, "\""}, 1);
      }
    });
    family("reading_note", "What to know about a reading, such as that it includes the CPU");
    each([&](const watch::GpuView& gpu, std::string_view labels) {
      for (const MetricInfo& row : metric_table) {
        if (row.metric == Metric::energy || gpu[row.metric].notes() == 0) continue;
        for (const std::string& note : note_names(gpu[row.metric])) {
          sample({labels, ",metric=\"", row.name, "\",note=\"", note, "\""}, 1);
        }
      }
    });
  }

  void checkup() {
    if (!view_.checkup) return;
    family("doctor_finding", "A finding of the doctor; gpukeel doctor --explain ID describes it");
    for (const watch::Checkup::Finding& finding : view_.checkup->findings) {
      sample({"id=\"", finding.id, "\",severity=\"", name_of(finding.severity), "\""}, 1);
    }
    family("doctor_faults", "Number of the doctor's findings that are faults");
    sample({}, static_cast<double>(std::ranges::count(view_.checkup->findings, doctor::Severity::fault,
                                                      &watch::Checkup::Finding::severity)));
    family("doctor_timestamp_seconds", "When the doctor last looked");
    sample({}, std::floor(view_.checkup->time));
  }

  void processes(const machine::Processes& found) {
    // Processes that a container hides can have the same labels, which a scrape must not repeat.
    std::map<std::string, double> memory;
    std::map<std::string, double> engines;
    for (const machine::Process& process : found.processes) {
      const gpu::Count pid = process.host_pid ? process.host_pid : process.pid;
      const std::string labels =
          join({labels_of(process.gpu), series_label("pid", pid ? std::to_string(*pid) : ""),
                series_label("name", process.name.value_or(""))},
               ",");
      if (process.memory_bytes) memory[labels] += static_cast<double>(*process.memory_bytes);
      for (const auto& [engine, time] : process.engine_nanoseconds) {
        engines[labels + ',' + series_label("engine", engine)] += static_cast<double>(time) / 1e9;
      }
    }
    family("process_memory_bytes", "GPU memory that a process holds");
    for (const auto& [labels, bytes] : memory) sample({labels}, bytes);
    family("process_engine_seconds_total", "Time for which an engine ran a process's work", "counter");
    for (const auto& [labels, seconds] : engines) sample({labels}, seconds);
  }

 private:
  std::string labels_of(std::size_t gpu) const {
    const auto seen = std::ranges::find(view_.gpus, gpu, &watch::GpuView::index);
    return formatted(R"(gpu="{}",pci_address="{}")", seen == view_.gpus.end() ? gpu : seen->number,
                     view_.machine[gpu].address_text());
  }

  template <class Visit>
  void each(Visit visit) {
    for (std::size_t i = 0; i < labels_.size(); ++i) visit(view_.gpus[i], labels_[i]);
  }

  // Its heading is written with its first sample.
  void family(std::string_view name, std::string_view help, std::string_view type = "gauge") {
    name_ = concatenated({"gpukeel_", name});
    heading_ = concatenated({"# HELP ", name_, " ", help, "\n# TYPE ", name_, " ", type, "\n"});
  }

  void sample(std::initializer_list<std::string_view> labels, double value) {
    out_.append(heading_).append(name_);
    heading_.clear();
    if (labels.size() > 0) out_.push_back('{');
    for (const std::string_view piece : labels) out_.append(piece);
    out_.append(labels.size() > 0 ? "} " : " ");
    std::array<char, 32> digits{};
    char* const end = digits.data() + digits.size();
    const bool whole = std::abs(value) < 1e15 && value == std::floor(value);
    out_.append(digits.data(), whole ? std::to_chars(digits.data(), end, static_cast<std::int64_t>(value)).ptr
                                     : std::to_chars(digits.data(), end, value).ptr);
    out_.push_back('\n');
  }

  const watch::View& view_;
  std::vector<std::string> labels_;
  std::string name_, heading_, out_;
};

}  // namespace

std::string prometheus_text(const watch::View& view, const machine::Processes* processes, bool with_energy) {
  Exposition exposition(view);
  exposition.identities();
  exposition.readings();
  if (with_energy) exposition.energy();
  exposition.remarks(with_energy);
  exposition.checkup();
  if (processes != nullptr) exposition.processes(*processes);
  return exposition.take();
}

std::string view_json(const watch::View& view) {
  Sample sample{{}, {all_metrics.begin(), all_metrics.end()}, {}, view.time};
  std::vector<std::string> notes = view.notes;
  for (const watch::GpuView& gpu : view.gpus) {
    sample.gpus.push_back(gpu.index);
    sample.readings.push_back(gpu.readings);
    if (gpu.resting) notes.push_back(formatted("GPU {}: {}.", gpu.index, watch::resting_reason.text));
  }
  return list_json(view.machine, sample, notes);
}

}  // namespace keel::report
