#include "host/directory_host.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include <array>
#include <chrono>
#include <climits>
#include <utility>

namespace keel::host {
namespace {

// O_NONBLOCK, so that a named pipe in a root is an error and not a hang.
constexpr int for_reading = O_RDONLY | O_NONBLOCK | O_NOCTTY;
constexpr std::size_t page = 4096;

// The descriptors kept in the whole process: a quarter of the usual limit, whatever the number of GPUs.
constexpr int most_kept = 256;
std::atomic<int> kept_count{0};

// Closing an inotify descriptor takes milliseconds, which a short command should not pay.
constexpr unsigned reads_before_watching = 64;
constexpr std::chrono::milliseconds age_before_watching{500};

// Elsewhere (FUSE, NFS) a file can be replaced without this kernel knowing.
bool reports_renames(const struct statfs& about) {
  switch (static_cast<std::uint32_t>(about.f_type)) {
    case EXT4_SUPER_MAGIC:
    case TMPFS_MAGIC:
    case XFS_SUPER_MAGIC:
    case BTRFS_SUPER_MAGIC:
    case OVERLAYFS_SUPER_MAGIC: return true;
    default: return false;
  }
}

OrErrno<Descriptor> opened(long number) {
  if (number < 0) return errno_of(errno == EPERM ? EACCES : errno);
  return Descriptor(static_cast<int>(number));
}

[[gnu::always_inline]] inline OrErrno<std::string_view> read_from_start(const Descriptor& file,
                                                                        std::span<char> buffer) {
  for (int interrupted = 0;; ++interrupted) {
    const ssize_t count = ::pread(file.get(), buffer.data(), buffer.size(), 0);
    if (count >= 0) return std::string_view(buffer.data(), static_cast<std::size_t>(count));
    if (errno != EINTR || interrupted == 8) return errno_of(errno);
  }
}

OrErrno<std::string> read_link(int folder, const char* name) {
  std::array<char, PATH_MAX> target;
  const ssize_t size = ::readlinkat(folder, name, target.data(), target.size());
  if (size < 0) return errno_of(errno);
  return std::string(target.data(), static_cast<std::size_t>(size));
}

// Each read gives one record, and EAGAIN stands for the end. EPIPE says that some were overwritten meanwhile.
OrErrno<std::string> read_kernel_records(const Descriptor& file) {
  std::string records;
  std::array<char, 2 * page> buffer;
  while (records.size() < largest_file) {
    const auto count = read_some(file.get(), buffer);
    if (!count && count.error() == EPIPE) continue;
    if (!count && count.error() != EAGAIN) return errno_of(count.error());
    if (count.value_or(0) == 0) break;
    records.append(buffer.data(), *count);
  }
  return records;
}

Kind kind_in(const struct stat& about) {
  return S_ISDIR(about.st_mode) ? Kind::directory : S_ISLNK(about.st_mode) ? Kind::link : Kind::file;
}

}  // namespace

// Keeps its descriptor once it has been read often enough, where that cannot give an old file's content.
class DirectoryHost::KeptFile final : public File {
 public:
  KeptFile(DirectoryHost& host, std::string path) : host_(host), path_(std::move(path)) {}
  ~KeptFile() override { let_go(); }

  OrErrno<std::string_view> read(Pass pass, std::span<char> buffer) override {
    if (kept_ && (in_sysfs_ || pass.names_unchanged)) {
      const auto content = read_from_start(kept_, buffer);
      // sysfs says ENODEV for a removed file; after a driver reload the path may have a new one.
      if (content || content.error() != ENODEV) return content;
    }
    return read_anew(buffer);
  }

 private:
  // Apart, so that the usual case does not pay for this one's stack.
  [[gnu::noinline]] OrErrno<std::string_view> read_anew(std::span<char> buffer) {
    let_go();
    const bool keep =
        in_sysfs_ || (watchable_ && is_time_to_watch() && host_.renames_.cover(host_.root_.get(), path_));
    auto file = host_.open(path_, for_reading);
    KEEL_TRY(file);
    if (++reads_ == 2) learn_file_system(*file);
    const auto content = read_from_start(*file, buffer);
    if (keep) hold(std::move(*file));
    return content;
  }

  bool is_time_to_watch() {
    if (reads_ % reads_before_watching == 0) return true;
    return std::chrono::steady_clock::now() - made_ > age_before_watching && !std::exchange(aged_, true);
  }

  void learn_file_system(const Descriptor& file) {
    struct statfs about{};
    if (::fstatfs(file.get(), &about) != 0) return;
    in_sysfs_ = about.f_type == SYSFS_MAGIC;
    // The folders of a link's target would go unwatched.
    watchable_ = reports_renames(about) && host_.kind(path_).value_or(Kind::link) == Kind::file;
  }

  void hold(Descriptor file) {
    if (++kept_count > most_kept) {
      --kept_count;
      return;
    }
    kept_ = std::move(file);
    if (!in_sysfs_) ::fcntl(kept_.get(), F_SETFL, O_NONBLOCK | O_NOATIME);  // Quicker; only the owner may.
  }

  void let_go() {
    if (kept_) --kept_count;
    kept_ = Descriptor();
  }

  DirectoryHost& host_;
  std::string path_;
  Descriptor kept_;
  unsigned reads_ = 0;
  bool in_sysfs_ = false;
  bool watchable_ = false;
  std::chrono::steady_clock::time_point made_ = std::chrono::steady_clock::now();
  bool aged_ = false;
};

OrErrno<Descriptor> DirectoryHost::open(std::string_view path, int flags) {
  if (path.size() >= PATH_MAX) return errno_of(ENAMETOOLONG);
  if (path.empty()) path = ".";
  std::array<char, PATH_MAX> name;
  name[path.copy(name.data(), path.size())] = '\0';
  flags |= O_CLOEXEC;
  if (origin() == Origin::live) return opened(::openat(root_.get(), name.data(), flags));

  if (!lacks_openat2_) {
    open_how how{.flags = static_cast<unsigned>(flags), .mode = 0, .resolve = RESOLVE_IN_ROOT};
    const long number = ::syscall(SYS_openat2, root_.get(), name.data(), &how, sizeof how);
    // Before Linux 5.6 the call is missing, and some container filters refuse it. EAGAIN is a rename
    // elsewhere on the machine.
    if (number >= 0 || (errno != ENOSYS && errno != EPERM && errno != EAGAIN)) return opened(number);
    if (errno == ENOSYS) lacks_openat2_ = true;
  }
  return open_by_walking(path, flags);
}

OrErrno<Descriptor> DirectoryHost::open_by_walking(std::string_view path, int flags) {
  const LinkReader links = [this](const std::string& at) { return read_link(root_.get(), at.c_str()); };
  const auto real = (flags & O_NOFOLLOW) != 0 ? resolve_parent(links, path) : resolve(links, path);
  KEEL_TRY(real);
  return opened(::openat(root_.get(), real->empty() ? "." : real->c_str(), flags | O_NOFOLLOW));
}

OrErrno<std::string> DirectoryHost::read(std::string_view path) {
  const auto file = open(path, for_reading);
  KEEL_TRY(file);
  if (path == "dev/kmsg") return read_kernel_records(*file);
  if (path.starts_with("sys/")) {
    // sysfs gives all of a short file at once, so a second call would only confirm the end.
    std::array<char, page> buffer;
    const auto start = read_from_start(*file, buffer);
    KEEL_TRY(start);
    // A long list comes in pieces that end at a line, a little short of a page.
    if (start->size() < page / 2) return std::string(*start);
  }
  return read_to_end(file->get(), largest_file);
}

OrErrno<std::vector<Entry>> DirectoryHost::list(std::string_view path) {
  const auto folder = open(path, O_RDONLY | O_DIRECTORY);
  KEEL_TRY(folder);
  std::vector<Entry> entries;
  alignas(dirent64) std::array<char, 4 * page> buffer;
  while (const ssize_t size = ::getdents64(folder->get(), buffer.data(), buffer.size())) {
    if (size < 0) return errno_of(errno);
    for (std::size_t at = 0; at < static_cast<std::size_t>(size);) {
      const auto* entry = reinterpret_cast<const dirent64*>(&buffer[at]);
      at += entry->d_reclen;
      const std::string_view name = entry->d_name;
      if (name == "." || name == "..") continue;
      struct stat about{};
      about.st_mode = static_cast<mode_t>(DTTOIF(entry->d_type));
      if (entry->d_type == DT_UNKNOWN) ::fstatat(folder->get(), entry->d_name, &about, AT_SYMLINK_NOFOLLOW);
      entries.push_back({std::string(name), kind_in(about)});
    }
  }
  sort_entries(entries);
  return entries;
}

OrErrno<std::string> DirectoryHost::link(std::string_view path) {
  if (origin() == Origin::live) return read_link(root_.get(), std::string(path).c_str());
  const auto file = open(path, O_PATH | O_NOFOLLOW);
  KEEL_TRY(file);
  auto target = read_link(file->get(), "");
  // Asked by descriptor, the kernel says ENOENT for what is no link.
  if (!target && target.error() == ENOENT) return errno_of(EINVAL);
  return target;
}

OrErrno<Kind> DirectoryHost::kind(std::string_view path) {
  const auto file = open(path, O_PATH | O_NOFOLLOW);
  KEEL_TRY(file);
  struct stat about{};
  if (::fstat(file->get(), &about) != 0) return errno_of(errno);
  return kind_in(about);
}

std::optional<std::string> DirectoryHost::folder() {
  if (origin() == Origin::live) return "";
  const auto path = read_link(AT_FDCWD, formatted("/proc/self/fd/{}", root_.get()).c_str());
  return path ? std::optional(*path == "/" ? "" : *path) : std::nullopt;
}

std::unique_ptr<File> DirectoryHost::file(std::string path) {
  return std::make_unique<KeptFile>(*this, std::move(path));
}

}  // namespace keel::host
