#include "host/recorder.hpp"

#include <algorithm>
#include <utility>

namespace keel::host {
namespace {

// An archive may hold no link that leads out of it, so one that starts from the root, or climbs past it, is
// written as what it means here.
std::string kept_inside(std::string_view path, std::string_view target) {
  std::string_view rest = target;
  auto room = std::ranges::count(path, '/');
  for (; rest.starts_with("../"); --room) rest.remove_prefix(3);
  if (target.starts_with('/')) return relative_target(path, target.substr(1));
  return room < 0 ? relative_target(path, rest) : std::string(target);
}

}  // namespace

void Recorder::keep(const std::string& path, Tree::Node node) {
  const std::lock_guard lock(mutex_);
  nodes_.insert_or_assign(path, std::move(node));
}

void Recorder::keep_outcome(const char* call, const std::string& path, int code) {
  const std::lock_guard lock(mutex_);
  if (code == 0 || code == ENOENT) {
    manifest_.errors.erase({call, path});
  } else {
    manifest_.errors[{call, path}] = code;
  }
}

// Keeps the links and folders on the way to something, even if that turns out to be missing.
OrErrno<std::string> Recorder::look_for_link(const std::string& path) {
  {
    const std::lock_guard lock(mutex_);
    if (const auto known = nodes_.find(path); known != nodes_.end()) {
      if (known->second.kind != Kind::link) return errno_of(EINVAL);
      return known->second.content;
    }
  }
  const auto kind = inner_->kind(path);
  if (kind && *kind == Kind::directory) keep(path, {});
  if (!kind || *kind != Kind::link) return errno_of(EINVAL);
  auto target = inner_->link(path);
  if (target) keep(path, {Kind::link, *target});
  return target;
}

OrErrno<std::string> Recorder::real_path(std::string_view path, bool follow_last) {
  const LinkReader links = [this](const std::string& at) { return look_for_link(at); };
  return follow_last ? resolve(links, path) : resolve_parent(links, path);
}

OrErrno<std::string> Recorder::read(std::string_view path) {
  const auto real = real_path(path, true);
  KEEL_TRY(real);
  keep_outcome("read", *real, never_returned);
  auto content = inner_->read(*real);
  if (content) {
    const std::lock_guard lock(mutex_);
    Tree::Node& node = nodes_[*real];
    if (lasts_ != nullptr && lasts_(*real, node.content)) *content = node.content;
    node = {Kind::file, *content};
  }
  keep_outcome("read", *real, content ? 0 : content.error());
  return content;
}

OrErrno<std::vector<Entry>> Recorder::list(std::string_view path) {
  const auto real = real_path(path, true);
  KEEL_TRY(real);
  keep_outcome("list", *real, never_returned);
  auto entries = inner_->list(*real);
  keep_outcome("list", *real, entries ? 0 : entries.error());
  // Most of a process's descriptors are nobody's business, and there can be millions.
  if (!entries || real->starts_with("proc")) return entries;
  for (const Entry& entry : *entries) {
    const std::string at = real->empty() ? entry.name : *real + '/' + entry.name;
    if (entry.kind != Kind::file) {
      (void)look_for_link(at);
      continue;
    }
    const std::lock_guard lock(mutex_);
    if (!nodes_.contains(at)) manifest_.errors.try_emplace({"read", at}, never_read);
  }
  return entries;
}

OrErrno<std::string> Recorder::link(std::string_view path) {
  const auto real = real_path(path, false);
  KEEL_TRY(real);
  auto target = inner_->link(*real);
  if (target) {
    keep(*real, {Kind::link, *target});
  } else if (target.error() != EINVAL) {
    keep_outcome("link", *real, target.error());
  }
  return target;
}

OrErrno<Kind> Recorder::kind(std::string_view path) {
  const auto real = real_path(path, false);
  KEEL_TRY(real);
  const auto kind = inner_->kind(*real);
  if (kind && *kind == Kind::file) {
    const std::lock_guard lock(mutex_);
    nodes_.try_emplace(*real, Tree::Node{Kind::file, ""});
  } else if (kind) {
    (void)look_for_link(*real);
  }
  return kind;
}

std::optional<std::string> Recorder::variable(const std::string& name) {
  auto value = inner_->variable(name);
  const std::lock_guard lock(mutex_);
  if (value) manifest_.variables[name] = *value;
  return value;
}

Snapshot Recorder::snapshot(const Filter& keep) {
  const std::lock_guard lock(mutex_);
  Manifest manifest = manifest_;
  manifest.written_by = "gpukeel " GPUKEEL_VERSION;
  manifest.time = inner_->now();
  manifest.example = inner_->origin() == Origin::example;

  // What could not be read is still there to be listed.
  Tree::Nodes nodes = nodes_;
  for (const auto& [call, code] : manifest.errors) {
    nodes.try_emplace(call.path, Tree::Node{call.name == "list" ? Kind::directory : Kind::file, ""});
  }
  auto files = std::make_shared<Tree>();
  for (auto& [path, node] : nodes) {
    const auto failed = [&, &at = path](const char* call) { return manifest.errors.contains({call, at}); };
    if (!keep(path, node, failed("read") || failed("list") || failed("link"))) continue;
    if (node.kind == Kind::link) node.content = kept_inside(path, node.content);
    (void)files->add(path, std::move(node));  // Fails only if a folder changed into a file meanwhile.
  }
  std::erase_if(manifest.errors,
                [&](const auto& error) { return !files->nodes().contains(error.first.path); });
  return {files, manifest};
}

}  // namespace keel::host
