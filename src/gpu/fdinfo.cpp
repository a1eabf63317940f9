#include "gpu/fdinfo.hpp"

#include "base/strings.hpp"

namespace keel::gpu {
namespace {

Count bytes_in(std::string_view value) {
  const auto number = parse_unsigned(take_word(value));
  const std::string_view unit = take_word(value);
  const int shift = unit.empty()                    ? 0
                    : unit == "KiB" || unit == "kB" ? 10
                    : unit == "MiB"                 ? 20
                    : unit == "GiB"                 ? 30
                                                    : -1;
  if (!number || shift < 0 || *number > UINT64_MAX >> shift) return std::nullopt;
  return *number << shift;
}

// The keys say the same thing in different kernels; "total" also counts what has been evicted.
Count bytes_in_region(std::string_view text, std::string_view region) {
  for (const std::string_view kind : {"resident", "memory", "total"}) {
    if (const auto value = value_of(text, formatted("drm-{}-{}", kind, region), ':')) return bytes_in(*value);
  }
  const auto before_5_19 = value_of(text, formatted("{} mem", region), ':');
  return before_5_19 ? bytes_in(*before_5_19) : std::nullopt;
}

}  // namespace

DrmClient parse_fdinfo(std::string_view text) {
  const auto value = [&](std::string_view key) { return value_of(text, key, ':').value_or(""); };
  DrmClient client;
  client.device = PciAddress::parse(value("drm-pdev"));
  client.id = parse_unsigned(value("drm-client-id"));
  client.pasid = parse_unsigned(value("pasid"));
  client.memory_bytes = bytes_in_region(text, "vram");
  client.shared_bytes = bytes_in_region(text, "gtt");
  constexpr std::string_view engine = "drm-engine-";
  for (std::string_view line : split(text, '\n')) {
    const std::string_view key = take_until(line, ':');
    const auto time = parse_unsigned(take_word(line));
    if (key.starts_with(engine) && time && take_word(line) == "ns") {
      client.engine_nanoseconds[std::string(key.substr(engine.size()))] = *time;
    }
  }
  return client;
}

}  // namespace keel::gpu
