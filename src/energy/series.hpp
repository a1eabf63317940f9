// Power over time for a picture, in bounded memory however long the run.
#pragma once

#include "energy/meter.hpp"

namespace keel::energy {

class Series {
 public:
  struct Bucket {
    double least = 0, most = 0, sum = 0, time_sum = 0;
    std::uint64_t count = 0;
    void add(const Bucket& other);
  };

  void add(std::span<const Event> events);

  // By sensor; bucket i holds the samples from i x width() on.
  const std::map<std::uint64_t, std::vector<Bucket>>& buckets() const { return buckets_; }
  double width() const { return width_; }
  double last_time() const { return last_time_; }

 private:
  std::map<std::uint64_t, std::vector<Bucket>> buckets_;
  double width_ = 0.005, last_time_ = 0;
};

}  // namespace keel::energy
