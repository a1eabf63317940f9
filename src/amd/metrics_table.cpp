#include "amd/metrics_table.hpp"

#include <algorithm>
#include <atomic>
#include <mutex>

#include "catalog/embedded.hpp"
#include "catalog/tsv.hpp"

namespace keel::amd {
namespace {

constexpr TableVersion self_describing{1, 9};

// A descriptor of version 1.9.
struct Attribute {
  std::uint64_t word;
  std::uint16_t count() const { return word & 0x3ffU; }
  unsigned id() const { return word >> 10U & 0x3ffU; }
  unsigned type() const { return word >> 20U & 0xfU; }
  unsigned unit() const { return word >> 24U & 0xffU; }
};

struct Layout {
  std::once_flag loading;
  std::atomic<bool> loaded{false};  // Quicker to ask than the flag.
  std::uint16_t size = 0;           // 0 if the version is unknown.
  Places places{};
  std::array<Attribute, field_names.size()> attributes{};
};

std::uint16_t small_number(std::string_view cell) {
  return static_cast<std::uint16_t>(parse_unsigned(cell).value_or(0));
}

Place place_in(const catalog::Rows& row) {
  return {small_number(row["offset"]), small_number(row["count"]),
          static_cast<std::uint8_t>(small_number(row["element_bytes"])), false};
}

// The rows of data/gpu_metrics_layouts.tsv for one version, read when that version is first met.
const Layout* layout_of(TableVersion version) {
  constexpr unsigned formats = 4;
  constexpr unsigned contents = 10;
  static std::array<Layout, std::size_t{formats} * contents> layouts;
  if (version.format >= formats || version.content >= contents) return nullptr;
  Layout& layout = layouts[version.format * contents + version.content];
  const auto load = [&] {
    const std::array<char, 3> key{static_cast<char>('0' + version.format), '.',
                                  static_cast<char>('0' + version.content)};
    for (catalog::Rows rows(catalog::gpu_metrics_layouts()); rows.find({key.data(), key.size()});) {
      layout.size = small_number(rows["table_size"]);
      const auto index =
          static_cast<std::size_t>(std::ranges::find(field_names, rows["field"]) - field_names.begin());
      if (index == field_names.size()) continue;
      layout.places[index] = place_in(rows);
      layout.attributes[index] = {parse_hex(rows["attr_word"]).value_or(0)};
    }
    layout.loaded = true;
  };
  if (!layout.loaded) std::call_once(layout.loading, load);
  return layout.size == 0 ? nullptr : &layout;
}

// Calls found(attribute, place) along a table of version 1.9. False if the list runs past the end.
template <class Found>
bool walk_attributes(const ByteReader& table, Found found) {
  const auto count = table.little_endian(4, 4);
  if (!count) return false;
  std::size_t at = 8;
  for (std::uint64_t i = 0; i < *count; ++i) {
    const auto word = table.little_endian(at, 8);
    if (!word) return false;
    const Attribute attribute{*word};
    if (attribute.type() > 7) return true;  // Its size is unknown, so nothing after it can be found.
    const Place place{static_cast<std::uint16_t>(at + 8), attribute.count(),
                      static_cast<std::uint8_t>(1U << (attribute.type() / 2)), attribute.type() % 2 == 1};
    at += 8 + std::size_t{place.count} * place.width;
    if (at > table.size()) return false;
    found(attribute, place);
  }
  return true;
}

MetricsTable::RawField raw_field(const ByteReader& table, const catalog::Rows& row, Place place) {
  MetricsTable::RawField field{row["field"], row["unit"], place.width, {}};
  for (std::size_t i = 0; i < place.count; ++i) {
    if (const auto value = table.little_endian(place.offset + i * place.width, place.width)) {
      field.values.push_back(*value);
    }
  }
  return field;
}

}  // namespace

std::optional<TableHeader> header_of(std::string_view bytes) {
  const auto word = ByteReader(bytes).little_endian(0, 4);
  if (!word) return std::nullopt;
  return TableHeader{static_cast<std::uint16_t>(*word),
                     {static_cast<std::uint8_t>(*word >> 16U), static_cast<std::uint8_t>(*word >> 24U)}};
}

tl::expected<MetricsTable, Why> MetricsTable::parse(std::string_view bytes, Places& walked) {
  const auto header = header_of(bytes);
  if (!header) return tl::unexpected(Why::malformed);
  const Layout* layout = layout_of(header->version);
  if (layout == nullptr || (header->version != self_describing && header->size != layout->size)) {
    return tl::unexpected(Why::unknown_layout);
  }
  if (bytes.size() < header->size) return tl::unexpected(Why::malformed);

  bytes = bytes.substr(0, header->size);
  if (header->version != self_describing) return MetricsTable(bytes, header->version, layout->places);
  walked = {};
  const bool whole = walk_attributes(ByteReader(bytes), [&](Attribute attribute, Place place) {
    for (std::size_t i = 0; i < field_names.size(); ++i) {
      // A field that comes in another unit than the one we scale from is left alone.
      const Attribute known = layout->attributes[i];
      if (known.word != 0 && known.id() == attribute.id() && known.unit() == attribute.unit()) {
        walked[i] = place;
      }
    }
  });
  if (!whole) return tl::unexpected(Why::malformed);
  return MetricsTable(bytes, header->version, walked);
}

std::optional<std::uint64_t> MetricsTable::bits(Field field, std::size_t element) const {
  const Place place = place_of(field);
  if (element >= place.count) return std::nullopt;
  const auto value = bytes_.little_endian(place.offset + element * place.width, place.width);
  return value == all_ones(place.width) ? std::nullopt : value;
}

std::optional<double> MetricsTable::number(Field field, std::size_t element) const {
  const auto value = bits(field, element);
  if (!value) return std::nullopt;
  const Place place = place_of(field);
  const std::uint64_t ones = all_ones(place.width);
  if (place.is_signed && *value > ones / 2) return -static_cast<double>(ones - *value + 1);
  return static_cast<double>(*value);
}

std::vector<MetricsTable::RawField> MetricsTable::raw_fields() const {
  std::vector<RawField> fields;
  const std::string key = version_.text();
  for (catalog::Rows rows(catalog::gpu_metrics_layouts()); rows.find(key);) {
    if (version_ == self_describing) {
      walk_attributes(bytes_, [&](Attribute attribute, Place place) {
        if (parse_unsigned(rows["attr_id"]) == attribute.id()) {
          fields.push_back(raw_field(bytes_, rows, place));
        }
      });
    } else if (const Place place = place_in(rows);
               place.offset >= 4 && rows["field"] != "xcp_stats" && !rows["field"].starts_with("padding")) {
      fields.push_back(raw_field(bytes_, rows, place));
    }
  }
  return fields;
}

}  // namespace keel::amd
