// NVML keeps NVIDIA's device files open from its start to its end. That blocks a reload of the driver, a
// reset and a laptop GPU's sleep, so a program that runs for long must be able to end it between reads.
#pragma once

#include <mutex>

#include "host/host.hpp"

namespace keel::host {

// A host whose NVML is started by the first read that needs it, also after let_go().
class LendingHost final : public Host {
 public:
  using Open = std::function<std::shared_ptr<Host>()>;

  // `open` gives another host on the same machine, or null.
  LendingHost(std::shared_ptr<Host> inner, Open open) : inner_(std::move(inner)), open_(std::move(open)) {}

  bool holds_nvml() const;
  // NVML ends once the reads under way have. May block.
  void let_go();

  OrErrno<std::string> read(std::string_view path) override;
  std::unique_ptr<File> file(std::string path) override;

  Origin origin() const override { return inner_->origin(); }
  OrErrno<std::vector<Entry>> list(std::string_view path) override { return inner_->list(path); }
  OrErrno<std::string> link(std::string_view path) override { return inner_->link(path); }
  OrErrno<Kind> kind(std::string_view path) override { return inner_->kind(path); }
  std::optional<std::string> variable(const std::string& name) override { return inner_->variable(name); }
  double now() override { return inner_->now(); }
  Pass begin_pass() override { return inner_->begin_pass(); }
  std::optional<std::string> folder() override { return inner_->folder(); }

 private:
  bool is_lent(std::string_view path) const;

  std::shared_ptr<Host> inner_;
  Open open_;
  mutable std::mutex mutex_;
  std::shared_ptr<Host> lender_;
};

}  // namespace keel::host
