#include "host/lending_host.hpp"

#include "host/nvml_files.hpp"

namespace keel::host {

bool LendingHost::is_lent(std::string_view path) const {
  return origin() == Origin::live && NvmlFiles::holds(path);
}

bool LendingHost::holds_nvml() const {
  const std::lock_guard lock(mutex_);
  return lender_ != nullptr;
}

void LendingHost::let_go() {
  std::shared_ptr<Host> ending;  // Outlives the lock.
  const std::lock_guard lock(mutex_);
  ending.swap(lender_);
}

OrErrno<std::string> LendingHost::read(std::string_view path) {
  if (!is_lent(path)) return inner_->read(path);
  std::unique_lock lock(mutex_);
  if (!lender_) lender_ = open_();
  const std::shared_ptr<Host> lender = lender_;
  lock.unlock();
  if (!lender) return errno_of(EIO);
  return lender->read(path);
}

std::unique_ptr<File> LendingHost::file(std::string path) {
  if (is_lent(path)) return Host::file(std::move(path));
  return inner_->file(std::move(path));
}

}  // namespace keel::host
