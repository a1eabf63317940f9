#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "base/metric.hpp"
#include "pci/sysfs_device.hpp"

namespace keel::gpu {

template <class T>
using OrWhy = tl::expected<T, Why>;

// The files that tell whether a GPU may be asked and whether it is still there.
class Presence {
 public:
  Presence(host::Host& host, const pci::SysfsDevice& device);

 private:
  friend class Visit;
  host::Host& host_;
  std::unique_ptr<host::File> runtime_status_;
  std::string path_;
  std::optional<std::string> driver_;
};

// A few reads of one GPU, made together. Before each it looks whether the GPU sleeps. Allocates nothing.
class Visit {
 public:
  explicit Visit(Presence& presence) : presence_(presence), pass_(presence.host_.begin_pass()) {}

  // An empty file counts as unsupported.
  OrWhy<std::string_view> bytes(host::File& file, std::span<char> buffer);
  // The file's number at that position.
  OrWhy<std::int64_t> number(host::File& file, std::size_t position = 0);
  // For a file that is read once.
  OrWhy<std::string> text(const std::string& path);

  // Fills `readings` from `read(metric)`.
  template <class Read>
  void read_all(std::span<const Metric> metrics, std::span<Reading> readings, Read read) {
    std::ranges::transform(metrics, readings.begin(), read);
    correct_reasons(readings);
  }

 private:
  std::optional<Why> reason_to_stay_away();
  Why reason_for(int code);
  void correct_reasons(std::span<Reading> readings);

  Presence& presence_;
  host::Pass pass_;
  bool missed_a_file_ = false;
};

}  // namespace keel::gpu
