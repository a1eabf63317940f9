#include "energy/series.hpp"

#include <algorithm>

namespace keel::energy {

void Series::Bucket::add(const Bucket& other) {
  if (other.count == 0) return;
  least = count == 0 ? other.least : std::min(least, other.least);
  most = count == 0 ? other.most : std::max(most, other.most);
  sum += other.sum;
  time_sum += other.time_sum;
  count += other.count;
}

void Series::add(std::span<const Event> events) {
  constexpr std::size_t most_buckets = 1600;
  for (const Event& event : events) {
    const Sample& sample = event.sample;
    last_time_ = std::max(last_time_, sample.time);
    if (event.kind != Event::Kind::sample || !sample.watts || sample.time < 0) continue;
    for (; sample.time >= width_ * most_buckets; width_ *= 2) {
      for (auto& [sensor, row] : buckets_) {
        std::vector<Bucket> halved((row.size() + 1) / 2);
        for (std::size_t i = 0; i < row.size(); ++i) halved[i / 2].add(row[i]);
        row = std::move(halved);
      }
    }
    std::vector<Bucket>& row = buckets_[event.number];
    const auto index = static_cast<std::size_t>(sample.time / width_);
    row.resize(std::max(row.size(), index + 1));
    row[index].add({*sample.watts, *sample.watts, *sample.watts, sample.time, 1});
  }
}

}  // namespace keel::energy
