#include "host/tree.hpp"

#include <algorithm>
#include <utility>

#include "base/strings.hpp"

namespace keel::host {

OrErrno<void> Tree::add(std::string_view path, Node node) {
  if (const auto old = nodes_.find(path); old != nodes_.end()) {
    if (old->second.kind == Kind::directory && node.kind != Kind::directory) return errno_of(EISDIR);
    old->second = std::move(node);
    return {};
  }
  const std::size_t slash = path.rfind('/');
  const std::string_view parent = path.substr(0, slash == std::string_view::npos ? 0 : slash);
  if (const auto above = nodes_.find(parent); above == nodes_.end()) {
    if (const auto made = add(parent, {}); !made) return made;
  } else if (above->second.kind != Kind::directory) {
    return errno_of(ENOTDIR);
  }
  nodes_.emplace(path, std::move(node));
  return {};
}

OrErrno<const Tree::Nodes::value_type*> Tree::find(std::string_view path, bool follow_last) {
  auto found = nodes_.find(path);
  if (found != nodes_.end() && (!follow_last || found->second.kind != Kind::link)) return &*found;
  const LinkReader links = [this](const std::string& at) -> OrErrno<std::string> {
    const auto node = nodes_.find(at);
    if (node == nodes_.end() || node->second.kind != Kind::link) return errno_of(EINVAL);
    return node->second.content;
  };
  const auto real = follow_last ? resolve(links, path) : resolve_parent(links, path);
  KEEL_TRY(real);
  found = nodes_.find(*real);
  if (found == nodes_.end()) return errno_of(ENOENT);
  return &*found;
}

OrErrno<std::string> Tree::read(std::string_view path) {
  const auto found = find(path, true);
  KEEL_TRY(found);
  if ((*found)->second.kind != Kind::file) return errno_of(EISDIR);
  return (*found)->second.content;
}

OrErrno<std::vector<Entry>> Tree::list(std::string_view path) {
  const auto found = find(path, true);
  KEEL_TRY(found);
  if ((*found)->second.kind != Kind::directory) return errno_of(ENOTDIR);
  const std::string prefix = (*found)->first.empty() ? "" : (*found)->first + '/';
  std::vector<Entry> entries;
  for (auto at = nodes_.upper_bound(prefix); at != nodes_.end() && at->first.starts_with(prefix);) {
    const std::size_t slash = at->first.find('/', prefix.size());
    if (slash == std::string::npos) {
      entries.push_back({at->first.substr(prefix.size()), at->second.kind});
      ++at;
    } else {
      at = nodes_.lower_bound(at->first.substr(0, slash) + '0');  // '0' follows '/': past this subfolder.
    }
  }
  sort_entries(entries);
  return entries;
}

OrErrno<std::string> Tree::link(std::string_view path) {
  const auto found = find(path, false);
  KEEL_TRY(found);
  if ((*found)->second.kind != Kind::link) return errno_of(EINVAL);
  return (*found)->second.content;
}

OrErrno<Kind> Tree::kind(std::string_view path) {
  return find(path, false).map([](const auto* found) { return found->second.kind; });
}

std::string relative_target(std::string_view path, std::string_view destination) {
  // Leave out the folders that both share, as the kernel does.
  for (std::size_t end = path.find('/'); end != std::string_view::npos; end = path.find('/')) {
    if (!destination.starts_with(path.substr(0, end + 1))) break;
    path.remove_prefix(end + 1);
    destination.remove_prefix(end + 1);
  }
  std::string target;
  for (auto up = std::ranges::count(path, '/'); up > 0; --up) target += "../";
  return target.append(destination);
}

}  // namespace keel::host
