#pragma once

#include <map>

#include "host/host.hpp"

namespace keel::host {

// Files, folders and links in memory. Reading is safe from several threads; adding is not.
class Tree final : public Host {
 public:
  struct Node {
    Kind kind = Kind::directory;
    std::string content;  // A file's bytes or a link's target.
  };
  // Keyed by the path without links; a folder comes before what it holds.
  using Nodes = std::map<std::string, Node, std::less<>>;

  explicit Tree(Origin origin = Origin::snapshot) : origin_(origin) {}

  // Makes missing parents, and replaces a file or link. Fails with ENOTDIR if a parent is no folder, and
  // with EISDIR for something else in a folder's place.
  OrErrno<void> add(std::string_view path, Node node);
  const Nodes& nodes() const { return nodes_; }

  Origin origin() const override { return origin_; }
  OrErrno<std::string> read(std::string_view path) override;
  OrErrno<std::vector<Entry>> list(std::string_view path) override;
  OrErrno<std::string> link(std::string_view path) override;
  OrErrno<Kind> kind(std::string_view path) override;

 private:
  OrErrno<const Nodes::value_type*> find(std::string_view path, bool follow_last);

  Origin origin_;
  Nodes nodes_{{"", Node{}}};
};

// A target that leads from the link at `path` to `destination`, both given from the root.
std::string relative_target(std::string_view path, std::string_view destination);

}  // namespace keel::host
