// The forms of `gpukeel metric`.
#pragma once

#include "amd/metrics_table.hpp"
#include "report/list.hpp"

namespace keel::report {

std::string readings_text(const machine::Machine& machine, const Sample& sample, bool colour);
// With `timed`, one line of JSON Lines.
std::string readings_json(const machine::Machine& machine, const Sample& sample, bool timed,
                          const std::vector<std::string>& notes);

inline constexpr std::string_view csv_heading = "time,gpu,pci_address,metric,value,unit,source,why,notes\n";
std::string readings_csv(const machine::Machine& machine, const Sample& sample);

// A line for each GPU, in columns that do not move from one sample to the next.
std::string watch_heading(const machine::Machine& machine, std::span<const Metric> metrics, bool colour);
std::string watch_lines(const Sample& sample, double elapsed, bool colour);

struct SavedTable {
  amd::TableVersion version;
  std::vector<Metric> metrics;
  std::vector<Reading> readings;
  std::vector<amd::MetricsTable::RawField> fields;
  bool chip_known = false;
};
std::string saved_table_text(const SavedTable& table, bool with_fields, bool colour);
std::string saved_table_json(const SavedTable& table);
std::string saved_table_csv(const SavedTable& table);

// The metrics, reasons and notes themselves.
std::string catalogue_text(bool colour);
std::string catalogue_json();

}  // namespace keel::report
