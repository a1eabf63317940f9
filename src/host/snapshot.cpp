#include "host/snapshot.hpp"

#include <algorithm>
#include <utility>

#include "archive/tar.hpp"
#include "base/deadline.hpp"
#include "base/strings.hpp"

namespace keel::host {
namespace {

using archive::TarEntry;

Result<std::string> inside_path(std::string_view path) {
  if (path.size() > longest_snapshot_path) {
    return fail("it holds a path longer than the limit of {} bytes", longest_snapshot_path);
  }
  std::vector<std::string> names;
  for (const std::string_view name : split(path, '/')) {
    if (name != ".") names.emplace_back(name);
  }
  if (path.starts_with('/') || std::ranges::count(names, "..") > 0 || path.find('\0') != std::string::npos) {
    return fail("it holds a path that leads outside it: {}", path);
  }
  if (names.size() > deepest_snapshot_path) {
    return fail("it holds folders nested deeper than the limit of {}", deepest_snapshot_path);
  }
  return join(names, "/");
}

Result<Tree::Node> node_for(TarEntry entry, const Tree& tree) {
  switch (entry.kind) {
    case TarEntry::Kind::directory: return Tree::Node{};
    case TarEntry::Kind::file: return Tree::Node{Kind::file, std::move(entry.content)};
    // A device under dev/ matters only by being there.
    case TarEntry::Kind::special: return Tree::Node{Kind::file, ""};
    case TarEntry::Kind::symbolic_link:
      if (entry.content.size() > longest_snapshot_path) {
        return fail("it holds a link longer than the limit of {} bytes", longest_snapshot_path);
      }
      return Tree::Node{Kind::link, std::move(entry.content)};
    case TarEntry::Kind::hard_link: break;
  }
  const auto target = inside_path(entry.content);
  const auto found = target ? tree.nodes().find(*target) : tree.nodes().end();
  if (found == tree.nodes().end()) {
    return fail("it holds a link that leads outside it: {} -> {}", entry.path, entry.content);
  }
  return found->second;
}

Result<std::shared_ptr<Tree>> read_tree(const archive::Source& source) {
  auto tree = std::make_shared<Tree>();
  std::uint64_t bytes = 0;
  for (std::size_t count = 1;; ++count) {
    auto entry = archive::read_tar_entry(source, largest_file);
    KEEL_TRY(entry);
    if (!*entry) return tree;
    const auto path = inside_path((*entry)->path);
    KEEL_TRY(path);
    auto node = node_for(std::move(**entry), *tree);
    KEEL_TRY(node);
    bytes += node->content.size();  // Hard links multiply what the stream holds.
    if (bytes > largest_snapshot) {
      return fail("it is larger than the limit of {} MiB", largest_snapshot >> 20U);
    }
    if (!tree->add(*path, std::move(*node))) {
      return fail("it holds a path that goes through a link or file, or replaces a folder: {}", *path);
    }
    if (std::max(count, tree->nodes().size()) > most_snapshot_entries) {
      return fail("it holds more than the limit of {} entries", most_snapshot_entries);
    }
  }
}

// `tar cf x.tar machine` puts everything in one folder. Stray files beside it, as macOS adds, do not count.
std::shared_ptr<Tree> without_top_folder(std::shared_ptr<Tree> tree) {
  if (tree->exists("sys") || tree->exists(manifest_name)) return tree;
  std::vector<Entry> tops = tree->entries("");
  std::erase_if(tops, [&](const Entry& top) {
    return top.kind != Kind::directory || !tree->nodes().contains(top.name + "/sys");
  });
  if (tops.size() != 1) return tree;
  const std::string prefix = tops.front().name + '/';
  auto inner = std::make_shared<Tree>();
  for (const auto& [path, node] : tree->nodes()) {
    if (path.starts_with(prefix)) (void)inner->add(path.substr(prefix.size()), node);
  }
  return inner;
}

// A link in /proc/PID/fd names what a process has open. It is read as text and never followed.
bool names_an_open_device(std::string_view path, std::string_view target) {
  const auto names = split(path, '/');
  return names.size() == 4 && names[0] == "proc" && names[2] == "fd" && target.starts_with("/dev/");
}

// Resolves each link as if the archive were one folder of a larger tree, and sees whether it stays inside.
Result<void> check_links(const Tree& tree) {
  for (const auto& [path, node] : tree.nodes()) {
    if (node.kind != Kind::link || names_an_open_device(path, node.content)) continue;
    // No path in the archive holds a NUL, so nothing can come back in by naming this folder.
    constexpr std::string_view folder{"\0", 1};
    bool left = false;
    const auto real = resolve(
        [&](const std::string& at) -> OrErrno<std::string> {
          left = left || !at.starts_with(folder);
          const auto found = tree.nodes().find(at.substr(std::min<std::size_t>(2, at.size())));
          if (left || found == tree.nodes().end() || found->second.kind != Kind::link) {
            return errno_of(EINVAL);
          }
          return found->second.content;
        },
        std::string(folder) + '/' + path);
    if (!real) return fail("it holds a link that leads in a circle: {} -> {}", path, node.content);
    if (left || real->empty()) {
      return fail("it holds a link that leads outside it: {} -> {}", path, node.content);
    }
  }
  return {};
}

class Replay final : public Host {
 public:
  Replay(std::shared_ptr<Host> files, Manifest manifest)
      : files_(std::move(files)), manifest_(std::move(manifest)) {}

  Origin origin() const override { return manifest_.example ? Origin::example : Origin::snapshot; }
  double now() override { return manifest_.time; }
  OrErrno<Kind> kind(std::string_view path) override { return files_->kind(path); }

  OrErrno<std::string> read(std::string_view path) override {
    if (const int code = recorded_error("read", path)) return errno_of(code);
    return files_->read(path);
  }
  OrErrno<std::vector<Entry>> list(std::string_view path) override {
    if (const int code = recorded_error("list", path)) return errno_of(code);
    return files_->list(path);
  }
  OrErrno<std::string> link(std::string_view path) override {
    if (const int code = recorded_error("link", path)) return errno_of(code);
    return files_->link(path);
  }
  std::optional<std::string> variable(const std::string& name) override {
    const auto found = manifest_.variables.find(name);
    return found == manifest_.variables.end() ? std::nullopt : std::optional(found->second);
  }

 private:
  int recorded_error(const std::string& call, std::string_view path) {
    if (manifest_.errors.empty()) return 0;
    const LinkReader links = links_of(*files_);
    const auto real = call == "link" ? resolve_parent(links, path) : resolve(links, path);
    const auto found = manifest_.errors.find({call, real.value_or("")});
    if (found == manifest_.errors.end()) return 0;
    if (found->second == never_returned) throw NeverReturned();
    return found->second;
  }

  std::shared_ptr<Host> files_;
  Manifest manifest_;
};

}  // namespace

Result<Snapshot> read_snapshot(archive::Source source) {
  auto tree = archive::decompressed(std::move(source), largest_snapshot).and_then(read_tree);
  KEEL_TRY(tree);
  Snapshot snapshot{without_top_folder(std::move(*tree)), std::nullopt};
  KEEL_TRY(check_links(*snapshot.files));
  if (const auto text = snapshot.files->read(manifest_name)) {
    auto manifest = parse_manifest(*text);
    KEEL_TRY(manifest);
    snapshot.manifest = std::move(*manifest);
  } else if (!snapshot.files->exists("sys")) {
    return fail("it holds no sys/ folder, so it is not a snapshot");
  }
  return snapshot;
}

std::string snapshot_as_tar(const Snapshot& snapshot) {
  std::string tar;
  if (snapshot.manifest) {
    archive::append_tar_entry(
        tar, {TarEntry::Kind::file, std::string(manifest_name), manifest_text(*snapshot.manifest)});
  }
  for (const auto& [path, node] : snapshot.files->nodes()) {
    if (path.empty() || path == manifest_name) continue;
    const auto kind = node.kind == Kind::file   ? TarEntry::Kind::file
                      : node.kind == Kind::link ? TarEntry::Kind::symbolic_link
                                                : TarEntry::Kind::directory;
    archive::append_tar_entry(tar, {kind, path, node.content});
  }
  archive::end_tar(tar);
  return tar;
}

std::shared_ptr<Host> replay(std::shared_ptr<Host> files, Manifest manifest) {
  return std::make_shared<Replay>(std::move(files), std::move(manifest));
}

}  // namespace keel::host
