#include "host/files.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>

#include "base/strings.hpp"
#include "base/user_file.hpp"

namespace keel::host {
namespace {

OrErrno<std::string> target_of_link(const std::string& path) {
  std::array<char, PATH_MAX> target;
  const ssize_t size = ::readlink(path.c_str(), target.data(), target.size());
  if (size < 0) return errno_of(errno);
  return std::string(target.data(), static_cast<std::size_t>(size));
}

}  // namespace

bool Files::in_root(std::string_view path) const {
  return path.starts_with(root_) && (path.size() == root_.size() || path[root_.size()] == '/');
}

std::string Files::rooted(std::string_view path) const {
  if (root_.empty()) return std::string(path);
  return concatenated({root_, path.starts_with('/') ? "" : "/", path});
}

OrErrno<std::string> Files::reachable(const std::string& path) const {
  if (root_.empty() || !in_root(path)) return path;
  return resolve([this](const std::string& at) { return target_of_link(rooted(at)); },
                 path.substr(root_.size()))
      .map([this](const std::string& within) { return within.empty() ? root_ : rooted(within); });
}

OrErrno<std::string> Files::real(const std::string& path) const {
  if (!root_.empty() && in_root(path)) {
    KEEL_TRY(about(path));
    return reachable(path);
  }
  std::array<char, PATH_MAX> found;
  if (::realpath(path.c_str(), found.data()) == nullptr) return errno_of(errno);
  return std::string(found.data());
}

OrErrno<Files::About> Files::about(const std::string& path) const {
  const auto place = reachable(path);
  KEEL_TRY(place);
  struct stat status{};
  if (::stat(place->c_str(), &status) != 0) return errno_of(errno);
  return About{S_ISREG(status.st_mode), S_ISDIR(status.st_mode), {status.st_dev, status.st_ino}};
}

// The kernel answers this for a container's device rules and SELinux too.
OrErrno<Files::Access> Files::access(const std::string& path) const {
  const auto place = reachable(path);
  KEEL_TRY(place);
  struct stat status{};
  if (::stat(place->c_str(), &status) != 0) return errno_of(errno);
  const int refusal = ::access(place->c_str(), R_OK | W_OK) == 0 ? 0 : errno;
  return Access{status.st_mode & 0777U, status.st_gid, refusal,
                status.st_gid == ::getgid() || ::group_member(status.st_gid) != 0};
}

OrErrno<std::vector<Entry>> Files::list(const std::string& path) const {
  const auto place = reachable(path);
  KEEL_TRY(place);
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(::opendir(place->c_str()), ::closedir);
  if (!folder) return errno_of(errno);
  std::vector<Entry> found;
  while (const dirent* entry = ::readdir(folder.get())) {
    const std::string_view name = entry->d_name;
    if (name == "." || name == "..") continue;
    // What the file system does not name is looked at, as a link is.
    const bool plain = entry->d_type != DT_LNK && entry->d_type != DT_UNKNOWN;
    found.push_back({std::string(name), entry->d_type == DT_DIR ? Kind::directory
                                        : plain                 ? Kind::file
                                                                : Kind::link});
  }
  std::ranges::sort(found, {}, &Entry::name);
  return found;
}

std::vector<Entry> Files::entries(const std::string& path) const {
  return list(path).value_or(std::vector<Entry>());
}

Result<archive::Bytes> Files::open(const std::string& path) const {
  const auto place = reachable(path);
  struct stat status{};
  if (!place || ::stat(place->c_str(), &status) != 0) {
    return fail("{}", describe_errno(place ? errno : place.error()));
  }
  if (!S_ISREG(status.st_mode)) return fail("it is not a regular file");
  Descriptor file(::open(place->c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK));
  if (!file) return fail("{}", describe_errno(errno));
  return archive::Bytes::of_file(std::move(file), static_cast<std::uint64_t>(status.st_size));
}

OrErrno<std::string> Files::read(const std::string& path, std::size_t limit) const {
  const auto kind = about(path);
  KEEL_TRY(kind);
  if (!kind->regular) return errno_of(EINVAL);
  const Descriptor file(::open(reachable(path).value_or("").c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!file) return errno_of(errno);
  return read_to_end(file.get(), limit);
}

Result<archive::Bytes> open_stream(const std::string& path) {
  struct stat status{};
  if (path != "-" && ::stat(path.c_str(), &status) == 0 && !S_ISFIFO(status.st_mode) &&
      !S_ISREG(status.st_mode)) {
    return fail("it is a device or socket, not a file");
  }
  auto file = open_input(path);
  KEEL_TRY(file);
  if (::fstat(file->get(), &status) == 0 && S_ISREG(status.st_mode)) {
    return archive::Bytes::of_file(std::move(*file), static_cast<std::uint64_t>(status.st_size));
  }
  auto content = read_to_end(file->get(), largest_piped_input);
  if (content) return archive::Bytes::owning(std::move(*content));
  if (content.error() != EFBIG) return fail("{}", describe_errno(content.error()));
  return fail("a pipe may bring at most {} MiB; save it to a file", largest_piped_input >> 20U);
}

std::uint64_t own_user_id() { return ::getuid(); }

std::string process_folder(std::uint64_t pid) { return formatted("/proc/{}", pid); }

double core_quota() {
  const auto text = [](const std::string& path) { return Files().read(path, 65536).value_or(""); };
  double least = 0;
  const auto heed = [&](std::string_view time, std::string_view period) {
    const double cores = parse_real(time).value_or(0) / parse_real(period).value_or(1e5);
    if (cores > 0 && (least == 0 || cores < least)) least = cores;
  };
  heed(text("/sys/fs/cgroup/cpu/cpu.cfs_quota_us"), text("/sys/fs/cgroup/cpu/cpu.cfs_period_us"));
  const std::string groups = text("/proc/self/cgroup");
  for (std::string_view group = value_of(groups, "0:", ':').value_or("");;
       group = group.substr(0, group.rfind('/'))) {
    const std::string limit = text(formatted("/sys/fs/cgroup{}/cpu.max", group));
    std::string_view words = limit;
    const std::string_view time = take_word(words);
    heed(time, words);
    if (!contains(group, "/")) return least;
  }
}

}  // namespace keel::host
