#include "base/user_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>

#include "base/strings.hpp"

namespace keel {
namespace {

OrErrno<void> write_in_place(const std::string& path, std::string_view bytes) {
  const Descriptor file(::open(path.c_str(), O_WRONLY | O_CLOEXEC | O_NOCTTY));
  if (!file) return errno_of(errno);
  return write_all(file.get(), bytes);
}

OrErrno<void> replace_file(const std::string& path, std::string_view bytes, const struct stat* old) {
  const std::string folder = path.substr(0, path.size() - last_component(path).size());
  for (int attempt = 0;; ++attempt) {
    const std::string draft = formatted("{}.gpukeel-{}-{}.tmp", folder, ::getpid(), attempt);
    const Descriptor file(::open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
    if (!file && errno == EEXIST) continue;
    if (!file) return errno_of(errno);
    if (old != nullptr) ::fchmod(file.get(), old->st_mode & 0777U);
    auto written = write_all(file.get(), bytes);
    if (written && (::fsync(file.get()) != 0 || ::rename(draft.c_str(), path.c_str()) != 0)) {
      written = errno_of(errno);
    }
    if (!written) ::unlink(draft.c_str());
    return written;
  }
}

OrErrno<void> write_anywhere(const std::string& path, std::string_view bytes) {
  if (path == "-") return write_all(STDOUT_FILENO, bytes);
  struct stat old{};
  if (::stat(path.c_str(), &old) != 0) return replace_file(path, bytes, nullptr);
  if (!S_ISREG(old.st_mode)) return write_in_place(path, bytes);
  std::array<char, PATH_MAX> real{};
  if (::realpath(path.c_str(), real.data()) == nullptr) return errno_of(errno);
  return replace_file(real.data(), bytes, &old);
}

}  // namespace

std::string input_name(const std::string& path) { return path == "-" ? "standard input" : path; }

Result<Descriptor> open_input(const std::string& path) {
  Descriptor file(path == "-" ? ::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3)
                              : ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY));
  if (file) return file;
  const int code = errno;
  return fail("cannot open {}: {}", input_name(path), describe_errno(code));
}

Result<std::string> read_input(const std::string& path, std::size_t limit) {
  const auto file = open_input(path);
  KEEL_TRY(file);
  auto bytes = read_to_end(file->get(), limit);
  if (bytes) return std::move(*bytes);
  if (bytes.error() != EFBIG) {
    return fail("cannot read {}: {}", input_name(path), describe_errno(bytes.error()));
  }
  const bool large = limit >= std::size_t{1} << 20U;
  return fail("{} is larger than the limit of {} {}", input_name(path), limit >> (large ? 20U : 10U),
              large ? "MiB" : "KiB");
}

Result<void> check_output(const std::string& path) {
  if (path == "-") return {};
  struct stat old{};
  const bool exists = ::stat(path.c_str(), &old) == 0;
  int code = exists || (errno == ENOENT && !path.empty()) ? 0 : errno;
  if (exists && S_ISDIR(old.st_mode)) code = EISDIR;
  if (code == 0 && exists && ::access(path.c_str(), W_OK) != 0) code = errno;
  if (code == 0 && (!exists || S_ISREG(old.st_mode))) {
    // access() says yes to root where nothing can be made, as in /proc.
    std::string probe = path.substr(0, path.size() - last_component(path).size()) + ".gpukeel-XXXXXX";
    const Descriptor file(::mkostemp(probe.data(), O_CLOEXEC));
    code = file ? 0 : errno;
    if (file) ::unlink(probe.c_str());
  }
  if (code == 0) return {};
  return fail("cannot write {}: {}", path.empty() ? "a file with no name" : path, describe_errno(code));
}

Result<void> write_output(const std::string& path, std::string_view bytes) {
  const auto written = write_anywhere(path, bytes);
  if (written) return {};
  return fail("cannot write {}: {}", path == "-" ? "standard output" : path, describe_errno(written.error()));
}

}  // namespace keel
