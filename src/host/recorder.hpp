#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "host/snapshot.hpp"

namespace keel::host {

// Passes every question on to another host and keeps the answers. Whatever ran on a recorder therefore
// gives the same result on its snapshot.
class Recorder final : public Host {
 public:
  // Once a file has had content for which `lasts` holds, it goes on giving that.
  using Lasts = bool (*)(std::string_view path, std::string_view content);
  explicit Recorder(std::shared_ptr<Host> inner, Lasts lasts = nullptr)
      : inner_(std::move(inner)), lasts_(lasts) {}

  Origin origin() const override { return inner_->origin(); }
  double now() override { return inner_->now(); }
  OrErrno<std::string> read(std::string_view path) override;
  // Keeps the entries' names. A file's content is kept only if it is read.
  OrErrno<std::vector<Entry>> list(std::string_view path) override;
  OrErrno<std::string> link(std::string_view path) override;
  OrErrno<Kind> kind(std::string_view path) override;
  std::optional<std::string> variable(const std::string& name) override;

  // May change a node. False leaves it out, with its errors; but a folder stays while something in it does.
  using Filter = std::function<bool(const std::string& path, Tree::Node& node, bool failed)>;
  Snapshot snapshot(const Filter& keep);

 private:
  OrErrno<std::string> look_for_link(const std::string& path);
  OrErrno<std::string> real_path(std::string_view path, bool follow_last);
  void keep(const std::string& path, Tree::Node node);
  void keep_outcome(const char* call, const std::string& path, int code);

  std::shared_ptr<Host> inner_;
  Lasts lasts_;
  std::mutex mutex_;  // Never held while the inner host works, as that may hang.
  Tree::Nodes nodes_;
  Manifest manifest_;
};

}  // namespace keel::host
