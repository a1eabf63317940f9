// Runs a watch, and turns its views into the pages of `serve`.
#pragma once

#include <condition_variable>

#include "cli/http_server.hpp"
#include "watch/watch.hpp"

namespace keel::cli {

class Exporter {
 public:
  using Clock = std::chrono::steady_clock;
  enum class Page : std::uint8_t { metrics, list };

  Exporter(std::unique_ptr<watch::Watch> watch, bool with_processes)
      : watch_(std::move(watch)), with_processes_(with_processes) {}

  // From any thread. Never waits for a GPU.
  void handle(std::string_view path, const HttpServer::Respond& respond);

  // These two are for one thread, which reads the GPUs.
  void work_until(Clock::time_point end);
  std::shared_ptr<const std::string> page(Page which, bool with_energy = true);

 private:
  std::unique_ptr<watch::Watch> watch_;
  bool with_processes_;
  std::optional<watch::View> view_;

  std::mutex mutex_;  // For all below. Never held during a read.
  std::condition_variable asked_;
  std::vector<std::pair<Page, HttpServer::Respond>> waiting_;
  std::array<std::shared_ptr<const std::string>, 2> pages_;
  Clock::time_point fresh_until_, last_turn_ = Clock::now();
};

}  // namespace keel::cli
