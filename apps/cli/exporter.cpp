#include "cli/exporter.hpp"

#include <utility>

#include "report/prometheus.hpp"

namespace keel::cli {
namespace {

constexpr std::chrono::milliseconds oldest_sample{100};
// Above the longest start of NVML that is waited for by default.
constexpr std::chrono::seconds longest_turn{60};

Reply reply_with(Exporter::Page which, std::shared_ptr<const std::string> body) {
  return {200, which == Exporter::Page::metrics ? report::prometheus_type : "application/json",
          std::move(body)};
}

}  // namespace

void Exporter::handle(std::string_view path, const HttpServer::Respond& respond) {
  std::unique_lock lock(mutex_);
  Reply reply;
  if (path == "/metrics" || path == "/list") {
    const Page which = path == "/list" ? Page::list : Page::metrics;
    reply = reply_with(which, pages_[static_cast<std::size_t>(which)]);
    if (!reply.body || Clock::now() >= fresh_until_) {
      waiting_.emplace_back(which, respond);
      lock.unlock();
      asked_.notify_one();
      return;
    }
  } else if (path == "/healthz") {
    reply = Clock::now() - last_turn_ < longest_turn
                ? text_reply(200, "ok")
                : text_reply(503, "sampling has stood still for a minute");
  } else {
    reply = text_reply(path == "/" ? 200 : 404, "gpukeel serves /metrics, /list and /healthz");
  }
  lock.unlock();
  respond(reply);
}

std::shared_ptr<const std::string> Exporter::page(Page which, bool with_energy) {
  // Only this thread writes these members, so it reads them without the lock.
  if (!view_ || Clock::now() >= fresh_until_) {
    view_ = watch_->view();
    const std::lock_guard lock(mutex_);
    pages_ = {};
    fresh_until_ = Clock::now() + oldest_sample;
  }
  auto& kept = pages_[static_cast<std::size_t>(which)];
  if (kept) return kept;
  std::optional<machine::Processes> processes;
  if (with_processes_ && which == Page::metrics) {
    processes = find_processes(view_->machine, view_->answering());
  }
  auto made = std::make_shared<const std::string>(
      which == Page::list ? report::view_json(*view_)
                          : report::prometheus_text(*view_, processes ? &*processes : nullptr, with_energy));
  const std::lock_guard lock(mutex_);
  kept = made;
  return made;
}

void Exporter::work_until(Clock::time_point end) {
  while (Clock::now() < end) {
    const Clock::time_point next = std::min(watch_->tick(), end);
    std::unique_lock lock(mutex_);
    last_turn_ = Clock::now();
    if (!asked_.wait_until(lock, next, [this] { return !waiting_.empty(); })) continue;
    const auto batch = std::exchange(waiting_, {});
    lock.unlock();
    std::array<std::shared_ptr<const std::string>, 2> made;
    for (const auto& [which, respond] : batch) {
      auto& body = made[static_cast<std::size_t>(which)];
      if (!body) body = page(which);
      respond(reply_with(which, body));
    }
  }
}

}  // namespace keel::cli
