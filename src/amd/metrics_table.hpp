// The layout of amdgpu's gpu_metrics file. What its numbers mean is in table_readings.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/byte_reader.hpp"
#include "base/error.hpp"
#include "base/reading.hpp"

namespace keel::amd {

// The driver cuts the file at one page.
inline constexpr std::size_t largest_table = 4096;

// The fields that readings come from, by the kernel's names.
// clang-format off
#define KEEL_TABLE_FIELDS(ROW) \
  ROW(temperature_edge) ROW(temperature_gfx) ROW(temperature_hotspot) ROW(temperature_mem) ROW(temperature_soc) \
  ROW(temperature_vrgfx) ROW(temperature_vrsoc) ROW(temperature_vrmem) \
  ROW(average_socket_power) ROW(curr_socket_power) ROW(average_gfx_power) ROW(energy_accumulator) \
  ROW(average_gfx_activity) ROW(average_umc_activity) ROW(firmware_timestamp) \
  ROW(current_gfxclk) ROW(current_uclk) ROW(current_socclk) ROW(current_vclk0) ROW(current_vclk) \
  ROW(average_gfxclk_frequency) ROW(average_uclk_frequency) ROW(average_socclk_frequency) \
  ROW(average_vclk0_frequency) ROW(average_vclk_frequency) \
  ROW(voltage_gfx) ROW(voltage_soc) ROW(voltage_mem) ROW(average_gfx_voltage) ROW(average_soc_voltage) \
  ROW(current_fan_speed) ROW(indep_throttle_status) \
  ROW(accumulation_counter) ROW(ppt_residency_acc) ROW(prochot_residency_acc) ROW(socket_thm_residency_acc) \
  ROW(vr_thm_residency_acc) ROW(hbm_thm_residency_acc) ROW(xgmi_link_status)
// clang-format on

enum class Field : std::uint8_t {
#define KEEL_ROW(name) name,
  KEEL_TABLE_FIELDS(KEEL_ROW)
#undef KEEL_ROW
};

inline constexpr auto field_names = std::to_array<std::string_view>({
#define KEEL_ROW(name) #name,
    KEEL_TABLE_FIELDS(KEEL_ROW)
#undef KEEL_ROW
});

struct TableVersion {
  std::uint8_t format = 0, content = 0;
  std::string text() const { return formatted("{}.{}", format, content); }
  bool operator==(const TableVersion&) const = default;
};

struct TableHeader {
  std::uint16_t size = 0;
  TableVersion version;
};
std::optional<TableHeader> header_of(std::string_view bytes);

// Where a field lies. A count of 0 means that the table has none.
struct Place {
  std::uint16_t offset, count;
  std::uint8_t width;
  bool is_signed;
};
using Places = std::array<Place, field_names.size()>;

// A view of the bytes, which must outlive it.
class MetricsTable {
 public:
  // Matches version and size, as some numbers were once used for other layouts. Allocates nothing:
  // where a table describes itself, its places go into `walked`, which must outlive it too.
  static tl::expected<MetricsTable, Why> parse(std::string_view bytes, Places& walked);

  TableVersion version() const { return version_; }
  std::size_t count(Field field) const { return place_of(field).count; }
  // Nothing if the layout lacks the field or the firmware left every bit of it set.
  std::optional<std::uint64_t> bits(Field field, std::size_t element = 0) const;
  std::optional<double> number(Field field, std::size_t element = 0) const;

  // Every field but the header and padding, unscaled.
  struct RawField {
    std::string_view name, unit;
    std::size_t width = 0;
    std::vector<std::uint64_t> values;
  };
  std::vector<RawField> raw_fields() const;

 private:
  MetricsTable(std::string_view bytes, TableVersion version, const Places& places)
      : bytes_(bytes), version_(version), places_(&places) {}

  Place place_of(Field field) const { return (*places_)[static_cast<std::size_t>(field)]; }

  ByteReader bytes_;
  TableVersion version_;
  const Places* places_;
};

}  // namespace keel::amd
