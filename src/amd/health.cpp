#include "amd/health.hpp"

#include <set>

#include "base/strings.hpp"

namespace keel::amd {
namespace {

// "0x00000001 : 0x00001000 : R", where the page is Reserved, Pending, or Failed to be reserved.
void add_bad_pages(gpu::Health& health, std::string_view lines) {
  health.pages_retired = split(lines, '\n').size();
  for (const std::string_view line : split(lines, '\n')) {
    health.pages_pending |= trim(line).ends_with(": P");
    health.pages_unfixable |= trim(line).ends_with(": F");
  }
}

void add_critical_temperatures(gpu::Health& health, gpu::Visit& visit, const std::string& folder) {
  for (int channel = 1; channel <= 3; ++channel) {
    const auto file = [&](const char* kind) {
      return visit.text(formatted("{}/temp{}_{}", folder, channel, kind));
    };
    const double limit = parse_real(file("crit").value_or("")).value_or(0) / 1e3;
    if (limit < 60 || limit > 150) continue;  // Where firmware has none, the driver passes 0 or nonsense on.
    const std::string label = file("label").value_or("edge");
    health.critical_temperatures[label == "junction" ? Metric::temperature_hotspot
                                 : label == "mem"    ? Metric::temperature_memory
                                                     : Metric::temperature_edge] = limit;
  }
}

// "0: 2.5GT/s, x1 81Mhz *"
bool has_several_widths(std::string_view levels) {
  std::set<std::string_view> widths;
  for (std::string_view level : split(levels, '\n')) {
    take_until(level, ',');
    widths.insert(take_word(level));
  }
  return widths.size() > 1;
}

}  // namespace

gpu::Health read_health(host::Host& host, gpu::Visit& visit, const Kfd& kfd, const gpu::Identity& gpu) {
  gpu::Health health;
  const std::string& path = gpu.device.path;
  if (const auto pages = visit.text(path + "/ras/gpu_vram_bad_pages")) add_bad_pages(health, *pages);
  for (const host::Entry& entry : host.entries(path + "/hwmon")) {
    add_critical_temperatures(health, visit, path + "/hwmon/" + entry.name);
  }
  health.narrows_when_idle = has_several_widths(visit.text(path + "/pp_dpm_pcie").value_or(""));
  if (!gpu.partitions.empty()) {
    health.hive = kfd.nodes.at(gpu.partitions.front().kfd_node.value()).properties.nonzero("hive_id");
  }
  return health;
}

}  // namespace keel::amd
