#include "watch/watch.hpp"

#include <algorithm>
#include <utility>

#include "energy/sensors.hpp"
#include "machine/discovery.hpp"
#include "machine/surroundings.hpp"

namespace keel::watch {
namespace {

using Seconds = std::chrono::duration<double>;

// Uneven, so that a load with a rhythm is not always seen at the same beat, and below the meter's longest.
constexpr double shortest_tick = 0.11, longest_tick = 0.19;
// Scrapes in quick succession keep NVML, as starting it costs far more than a read.
constexpr double nvml_kept_seconds = 1.5;
constexpr double layout_age_for_a_view = 1, layout_age_for_a_tick = 5;

constexpr std::array pulse_metrics{Metric::energy, Metric::power, Metric::busy};

// Changes when a GPU comes or goes, a driver is reloaded or partitions change. No driver is asked.
std::optional<std::string> layout_of(const std::shared_ptr<host::Host>& host, Deadline deadline,
                                     const std::shared_ptr<const bool>& token = {}) {
  return within(deadline, [host, token] {
    std::string layout = host->text("sys/class/kfd/kfd/topology/generation_id").value_or("");
    for (const char* folder :
         {"sys/bus/pci/devices", "sys/bus/pci/drivers/amdgpu", "sys/bus/pci/drivers/nvidia",
          "sys/class/hwmon", "sys/class/kfd/kfd/topology/nodes", "proc/driver/nvidia/gpus"}) {
      for (const host::Entry& entry : host->entries(folder)) layout.append(entry.name).push_back(' ');
      layout.push_back('\n');
    }
    // MIG's instances.
    const std::string capabilities = "proc/driver/nvidia/capabilities/";
    for (const host::Entry& gpu : host->entries(capabilities)) {
      for (const host::Entry& part : host->entries(capabilities + gpu.name + "/mig")) {
        layout += gpu.name + part.name;
      }
    }
    return layout;
  });
}

}  // namespace

Watch::Watch(std::shared_ptr<host::LendingHost> host, Deadline deadline, Manner manner)
    : host_(std::move(host)),
      manner_(manner),
      layout_(layout_of(host_, deadline)),
      machine_(host_, deadline) {
  take_roll();
}

std::string Watch::key_of(std::size_t gpu) const {
  return machine_[gpu].address_text(machine_[gpu].uuid.value_or(std::to_string(gpu)));
}

bool Watch::uses_nvml(std::size_t gpu) const {
  return machine_[gpu].vendor == gpu::Vendor::nvidia && machine_[gpu].device.driver != "nouveau" &&
         host_->origin() == host::Origin::live;
}

void Watch::choose(const machine::Selection& gpus) {
  std::set<std::string> keys;
  for (const std::size_t gpu : gpus) keys.insert(key_of(gpu));
  chosen_ = std::move(keys);
  std::erase_if(tracks_, [&](const auto& track) { return !chosen_->contains(key_of(track.first)); });
}

void Watch::take_roll() {
  tracks_.clear();
  for (const std::size_t gpu : machine_.all()) {
    const auto [place, is_new] = all_tracks_.try_emplace(key_of(gpu));
    if (is_new) place->second.number = all_tracks_.size() - 1;
    place->second.found_asleep = false;
    if (!chosen_ || chosen_->contains(key_of(gpu))) tracks_[gpu] = &place->second;
  }
  notes_ = explain_absence(machine_);
}

void Watch::follow_changes(double if_older_than) {
  if (now() - layout_seen_ < if_older_than || !layout_job_.expired()) return;
  const auto token = std::make_shared<const bool>();
  layout_job_ = token;
  const auto layout = layout_of(host_, machine_.deadline(), token);
  layout_seen_ = now();
  if (!layout || layout == layout_) return;
  layout_ = layout;
  machine_ = machine::Machine(host_, machine_.deadline());
  take_roll();
  rounds_.hurry();
}

void Watch::end_rests() {
  for (const auto& [gpu, track] : tracks_) {
    if (!track->rest.is_resting()) continue;
    const auto asleep = within(machine_.deadline(), [host = host_, path = machine_[gpu].device.path] {
      return pci::is_asleep(*host, path);
    });
    track->rest.check(now(), asleep.value_or(true));
  }
}

void Watch::note(std::size_t gpu, const energy::Sample& sample, std::span<const Reading> pulse) {
  Track& track = *tracks_.at(gpu);
  const Reading& power = pulse[1];
  const Reading& busy = pulse[2];
  if (track.hung != power.lacks(Why::timed_out)) rounds_.hurry();
  track.hung = power.lacks(Why::timed_out);
  track.has_counter |= sample.joules.has_value();

  // A sleeping NVIDIA GPU does not tell its name or UUID.
  if (power.lacks(Why::asleep) && !machine_[gpu].uuid && uses_nvml(gpu)) track.found_asleep = true;
  if (busy && std::exchange(track.found_asleep, false)) layout_.reset();

  if (!track.total && energy::RunningTotal::can_begin_with(sample)) {
    const Reading cap = machine_.sample({gpu}, std::array{Metric::power_cap})[0][0];
    track.total.emplace(energy::traits_of(machine_[gpu], power, cap));
  }
  if (track.total) track.total->add(sample);

  const bool idle = busy ? busy.value() < 1 : busy.lacks(Why::unsupported);
  if (manner_.keep_awake || !track.rest.is_due(now(), idle)) return;
  // A checkup reads the GPU too, which would restart its idle timer in the middle of the rest.
  if (rounds_.is_running() &&
      !std::ranges::any_of(tracks_, [](const auto& one) { return one.second->hung; })) {
    return;
  }
  const auto seconds = within(machine_.deadline(), [host = host_, device = machine_[gpu].device] {
    return seconds_to_fall_asleep(*host, device);
  });
  track.rest.begin(now(), seconds.value_or(std::nullopt));
}

std::vector<std::vector<Reading>> Watch::read(const machine::Selection& gpus, bool everything) {
  struct Answer {
    energy::Sample sample;
    std::array<Reading, pulse_metrics.size()> pulse{Why::timed_out, Why::timed_out, Why::timed_out};
    std::vector<Reading> readings;
  };
  const std::size_t count = everything ? all_metrics.size() : 0;
  auto answers = machine_.ask(gpus, [count, start = start_](gpu::Backend& backend, const gpu::Identity& gpu) {
    Answer answer;
    answer.readings.resize(count);
    // AMD's readings share a table. NVML answers one at a time, which would blur the sample's time.
    const bool at_once = count > 0 && gpu.vendor == gpu::Vendor::amd;
    const Clock::time_point before = Clock::now();
    if (at_once) {
      backend.read(all_metrics, answer.readings);
      std::ranges::transform(pulse_metrics, answer.pulse.begin(), [&](Metric metric) {
        return answer.readings[static_cast<std::size_t>(metric)];
      });
    } else {
      backend.read(pulse_metrics, answer.pulse);
    }
    const double took = Seconds(Clock::now() - before).count();
    answer.sample = energy::sample_from(answer.pulse[0], answer.pulse[1]);
    answer.sample.time = Seconds(before - start).count() + took / 2;
    answer.sample.read_seconds = took;
    if (count > 0 && !at_once) backend.read(all_metrics, answer.readings);
    return answer;
  });
  std::vector<std::vector<Reading>> readings;
  readings.reserve(gpus.size());
  for (std::size_t i = 0; i < gpus.size(); ++i) {
    Answer answer = std::move(answers[i])
                        .value_or(Answer{.sample = {.time = now(), .why = Why::timed_out}, .readings = {}});
    answer.readings.resize(count, Why::timed_out);
    note(gpus[i], answer.sample, answer.pulse);
    readings.push_back(std::move(answer.readings));
  }
  return readings;
}

Watch::Clock::time_point Watch::tick() {
  if (Clock::now() < next_tick_) return next_tick_;
  const Seconds pause(std::uniform_real_distribution(shortest_tick, longest_tick)(dice_));
  next_tick_ = Clock::now() + std::chrono::duration_cast<Clock::duration>(pause);
  follow_changes(layout_age_for_a_tick);
  end_rests();

  const bool wants_nvml =
      manner_.keep_awake || manner_.steady_views || now() - last_view_ < nvml_kept_seconds;
  machine::Selection gpus;
  bool keeps_nvml = false;
  for (const auto& [gpu, track] : tracks_) {
    if (track->rest.is_resting() || (uses_nvml(gpu) && !wants_nvml)) continue;
    keeps_nvml |= uses_nvml(gpu) && !track->found_asleep;
    // Its own counter does the work, and a read takes milliseconds.
    if (!uses_nvml(gpu) || !track->has_counter || manner_.keep_awake) gpus.push_back(gpu);
  }
  if (!gpus.empty()) read(gpus, /*everything=*/false);
  if (!keeps_nvml && host_->holds_nvml() && !rounds_.is_running()) {
    within(machine_.deadline(), [host = host_] {
      host->let_go();
      return true;
    });
  }
  return next_tick_;
}

View Watch::view() {
  follow_changes(layout_age_for_a_view);
  end_rests();
  machine::Selection gpus;
  machine::Selection starting;
  for (const auto& [gpu, track] : tracks_) {
    if (track->rest.is_resting()) continue;
    gpus.push_back(gpu);
    if (uses_nvml(gpu) && !host_->holds_nvml()) starting.push_back(gpu);
  }
  // Apart from the samples, whose times the start would blur.
  if (!starting.empty()) {
    machine_.with_deadline(machine::for_nvml_start(machine_.deadline()))
        .sample(starting, std::array{Metric::power_cap});
  }
  auto readings = read(gpus, /*everything=*/true);

  View view{machine_, {}, {}, notes_, host_->now(), now()};
  bool any_resting = false;
  bool any_hung = false;
  for (const auto& [gpu, track] : tracks_) {
    GpuView& seen = view.gpus.emplace_back();
    const auto place = std::ranges::find(gpus, gpu);
    seen.index = gpu;
    seen.number = track->number;
    seen.resting = place == gpus.end();
    seen.readings = seen.resting ? std::vector<Reading>(all_metrics.size(), Why::asleep)
                                 : std::move(readings[static_cast<std::size_t>(place - gpus.begin())]);
    // Power that is read only around scrapes adds up to no total.
    const bool is_followed =
        !uses_nvml(gpu) || track->has_counter || manner_.keep_awake || manner_.steady_views;
    if (track->total && is_followed) seen.energy = track->total->state();
    if (seen.resting && seen.energy) seen.energy->method.reset();
    any_resting |= track->rest.is_resting();
    any_hung |= track->hung;
  }
  // The doctor reads every GPU.
  if (!any_resting) rounds_.start_if_due(machine_, now(), any_hung);
  if (manner_.once) rounds_.wait();
  view.checkup = rounds_.latest();
  last_view_ = now();
  return view;
}

}  // namespace keel::watch
