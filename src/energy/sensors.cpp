#include "energy/sensors.hpp"

#include <array>

#include "base/strings.hpp"

namespace keel::energy {
namespace {

Sample read_gpu(const machine::Machine& machine, std::size_t gpu) {
  constexpr std::array metrics{Metric::energy, Metric::power};
  std::array<Reading, metrics.size()> readings;
  machine.read(gpu, metrics, readings);
  return sample_from(readings[0], readings[1]);
}

// RAPL's counter starts again after max_energy_range_uj, a few minutes to an hour.
class Rapl {
 public:
  Rapl(std::shared_ptr<host::Host> host, const std::string& folder)
      : host_(std::move(host)),
        file_(host_->file(folder + "/energy_uj")),
        range_(host_->number(folder + "/max_energy_range_uj").value_or(0)) {}

  Sample read() {
    std::array<char, 32> buffer;
    const auto text = file_->read(host_->begin_pass(), buffer);
    const auto count = text ? parse_unsigned(*text) : std::nullopt;
    if (!count) return {.why = text ? Why::malformed : host::reason_for(text.error())};
    if (*count < last_ && last_ - *count > range_ / 2) turns_ += range_;
    last_ = *count;
    return {.joules = static_cast<double>(turns_ + *count) / 1e6};
  }

 private:
  std::shared_ptr<host::Host> host_;
  std::unique_ptr<host::File> file_;
  std::uint64_t range_, last_ = 0, turns_ = 0;
};

}  // namespace

Sample sample_from(const Reading& energy, const Reading& power) {
  Sample sample;
  if (energy) sample.joules = energy.value();
  if (power) sample.watts = power.value();
  sample.why = power ? energy.why() : power.why();
  return sample;
}

Traits traits_of(const gpu::Identity& gpu, const Reading& power, const Reading& cap) {
  return {cap ? std::optional(cap.value()) : std::nullopt, gpu.device.driver == "nvidia",
          power.has(Note::may_read_low)};
}

std::vector<Sensor> gpu_sensors(const machine::Machine& machine, const machine::Selection& gpus) {
  const auto first = machine.sample(gpus, std::array{Metric::power, Metric::power_cap});
  std::vector<Sensor> sensors;
  for (std::size_t i = 0; i < gpus.size(); ++i) {
    const gpu::Identity& identity = machine[gpus[i]];
    const Reading& power = first[i][0];
    const Traits traits = traits_of(identity, power, first[i][1]);
    sensors.push_back({{gpus[i], identity.name, identity.address_text(), identity.uuid, traits,
                        identity.apu || power.has(Note::includes_cpu), power.has(Note::both_dies),
                        power.has(Note::may_wrap)},
                       [machine, gpu = gpus[i]] { return read_gpu(machine, gpu); }});
  }
  return sensors;
}

std::vector<Sensor> cpu_sensors(const std::shared_ptr<host::Host>& host) {
  std::vector<Sensor> sensors;
  for (const host::Entry& entry : host->entries("sys/class/powercap")) {
    // "intel-rapl:0:1" is a part of a package, and "intel-rapl-mmio:0" the same package again. AMD uses these
    // names too.
    if (!entry.name.starts_with("intel-rapl:") || !parse_unsigned(entry.name.substr(11))) continue;
    const std::string folder = "sys/class/powercap/" + entry.name;
    SensorInfo info;
    info.name = host->text(folder + "/name").value_or("");
    if (!info.name.starts_with("package") || !host->number(folder + "/energy_uj")) continue;
    sensors.push_back({info, [rapl = std::make_shared<Rapl>(host, folder)] { return rapl->read(); }});
  }
  return sensors;
}

}  // namespace keel::energy
