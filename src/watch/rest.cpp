#include "watch/rest.hpp"

#include <algorithm>

#include "base/strings.hpp"

namespace keel::watch {
namespace {

constexpr double idle_before_a_rest = 2;
constexpr double between_questions = 10;
// A GPU that stayed awake through a rest is held by somebody else, and is read for this long before the next:
// twice as long each time.
constexpr double after_a_vain_rest = 60, after_many_vain_rests = 960;
constexpr double time_to_suspend = 3;
constexpr std::uint64_t amdgpu_delay_ms = 5000, longest_delay_ms = 60000;
// NVIDIA's driver has timers of its own, which sysfs does not show.
constexpr double nvidia_delay = 20;

bool drives_a_display(host::Host& host, const std::string& device) {
  for (const host::Entry& card : host.entries(device + "/drm")) {
    if (!card.name.starts_with("card")) continue;
    const std::string folder = device + "/drm/" + card.name + '/';
    for (const host::Entry& port : host.entries(folder)) {
      if (port.name.starts_with(card.name + '-') && host.text(folder + port.name + "/enabled") == "enabled") {
        return true;
      }
    }
  }
  return false;
}

}  // namespace

std::optional<double> seconds_to_fall_asleep(host::Host& host, const pci::SysfsDevice& device) {
  const std::string power = device.path + "/power/";
  if (device.path.empty() || host.text(power + "control") != "auto" ||
      host.text(power + "runtime_status") != "active" || drives_a_display(host, device.path)) {
    return std::nullopt;
  }
  if (device.driver == "nvidia") {
    const std::string states =
        host.text("proc/driver/nvidia/gpus/" + device.address.text() + "/power").value_or("");
    const bool sleeps = trim(value_of(states, "Runtime D3 status", ':').value_or("")).starts_with("Enabled");
    return sleeps ? std::optional(nvidia_delay) : std::nullopt;
  }
  const std::uint64_t delay = host.number(power + "autosuspend_delay_ms").value_or(amdgpu_delay_ms);
  if (host.number(power + "runtime_usage").value_or(0) > 0 || delay > longest_delay_ms) return std::nullopt;
  return static_cast<double>(delay) / 1000 + time_to_suspend;
}

bool Rest::is_due(double now, bool idle) {
  if (!idle) {
    idle_since_.reset();
    return false;
  }
  if (!idle_since_) idle_since_ = now;
  return now >= std::max(*idle_since_ + idle_before_a_rest, not_before_);
}

void Rest::begin(double now, std::optional<double> seconds) {
  not_before_ = now + between_questions;
  if (seconds) until_ = now + *seconds;
}

void Rest::check(double now, bool asleep) {
  if (!until_ || (!asleep && now < *until_)) return;
  pause_ = asleep ? 0 : std::clamp(2 * pause_, after_a_vain_rest, after_many_vain_rests);
  not_before_ = now + pause_;
  until_.reset();
  idle_since_.reset();
}

}  // namespace keel::watch
