#pragma once

#include <atomic>

#include "base/descriptor.hpp"
#include "host/host.hpp"
#include "host/rename_watch.hpp"

namespace keel::host {

// The files below one directory, as they are at each moment. No link leads out of it.
class DirectoryHost : public Host {
 public:
  explicit DirectoryHost(Descriptor root) : root_(std::move(root)) {}

  Origin origin() const override { return Origin::directory; }
  OrErrno<std::string> read(std::string_view path) override;
  OrErrno<std::vector<Entry>> list(std::string_view path) override;
  OrErrno<std::string> link(std::string_view path) override;
  OrErrno<Kind> kind(std::string_view path) override;
  std::unique_ptr<File> file(std::string path) override;
  Pass begin_pass() override { return {renames_.nothing_changed()}; }
  std::optional<std::string> folder() override;

 private:
  class KeptFile;

  OrErrno<Descriptor> open(std::string_view path, int flags);
  OrErrno<Descriptor> open_by_walking(std::string_view path, int flags);

  Descriptor root_;
  RenameWatch renames_;
  std::atomic<bool> lacks_openat2_{false};
};

}  // namespace keel::host
