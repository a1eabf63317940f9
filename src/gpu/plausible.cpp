#include "gpu/plausible.hpp"

namespace keel::gpu {

Reading plausible(Metric metric, const Reading& reading) {
  if (!reading) return reading;
  const double value = reading.value();
  const auto between = [&](double least, double most) {
    return value >= least && value <= most ? reading : Reading(Why::malformed);
  };
  const auto not_zero = [&](Why why, double least, double most) {
    return value == 0 ? Reading(why) : between(least, most);
  };
  switch (metric) {
    using enum Metric;
    case power:
    case power_average:
    case power_gfx: return not_zero(Why::idle, 0, 20e3);
    case power_cap:
    case power_cap_default:
    case power_cap_max: return not_zero(Why::unsupported, 0, 20e3);
    case power_cap_min: return between(0, 20e3);
    // A register that reads as all ones gives 255 or 511 C.
    case temperature_edge:
    case temperature_hotspot:
    case temperature_memory:
    case temperature_soc:
    case temperature_vr_gfx:
    case temperature_vr_soc:
    case temperature_vr_memory: return not_zero(Why::unsupported, -200, 254);
    case busy:
    case busy_memory: return between(0, 100);
    case clock_gfx:
    case clock_soc:
    case clock_video: return not_zero(Why::idle, 0, 20e9);
    // Cezanne puts a 6 where its memory clock belongs.
    case clock_memory: return not_zero(Why::idle, 10e6, 40e9);
    case voltage_gfx:
    case voltage_soc:
    case voltage_memory: return not_zero(Why::idle, 0, 20);
    case energy:
    case memory_total:
    case memory_visible_total:
    case memory_shared_total: return not_zero(Why::unsupported, 0, 1e18);
    case memory_used:
    case memory_reserved:
    case memory_visible_used:
    case memory_shared_used: return between(0, 1e18);
    case fan_speed: return between(0, 60e3);
    case fan_duty: return between(0, 200);  // NVIDIA's 100 is the loudest that it intends, not a ceiling.
    case throttle_power:
    case throttle_thermal: return reading;
  }
  return reading;
}

}  // namespace keel::gpu
