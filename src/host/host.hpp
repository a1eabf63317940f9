// The one door to a machine. Paths have no leading slash: "sys/bus/pci/devices".
#pragma once

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "base/reading.hpp"

namespace keel::host {

enum class Origin : std::uint8_t { live, directory, snapshot, example };
enum class Kind : std::uint8_t { file, directory, link };

struct Entry {
  std::string name;
  Kind kind = Kind::file;
};

// What a snapshot records for a read that had not returned. Replayed, it throws NeverReturned.
inline constexpr int never_returned = EINPROGRESS;
// What a snapshot answers for a file that was listed but never read.
inline constexpr int never_read = ENOMEDIUM;
// Above pci.ids, the largest file that is read.
inline constexpr std::size_t largest_file = std::size_t{16} << 20U;

// Covers a few reads made together. See Host::begin_pass.
struct Pass {
  bool names_unchanged = false;
};

// A file that is read again and again. For one thread at a time, and no longer than its host lives.
class File {
 public:
  File() = default;
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  virtual ~File() = default;

  // The file's present content, as far as it fits. On a live machine or directory this allocates nothing.
  virtual OrErrno<std::string_view> read(Pass pass, std::span<char> buffer) = 0;
};

// Safe to use from several threads. A refused open is EACCES, so that EPERM is always the driver's answer.
class Host {
 public:
  Host() = default;
  Host(const Host&) = delete;
  Host& operator=(const Host&) = delete;
  virtual ~Host() = default;

  virtual Origin origin() const = 0;

  virtual OrErrno<std::string> read(std::string_view path) = 0;
  // Sorted by name, shorter names first, so that numbers come in their order.
  virtual OrErrno<std::vector<Entry>> list(std::string_view path) = 0;
  // A link's target; EINVAL for anything else.
  virtual OrErrno<std::string> link(std::string_view path) = 0;
  // Does not follow a link in the last place.
  virtual OrErrno<Kind> kind(std::string_view path) = 0;
  virtual std::optional<std::string> variable(const std::string& name);
  // Seconds since 1970.
  virtual double now();

  // Touches nothing until the first read; the file need not exist yet.
  virtual std::unique_ptr<File> file(std::string path);
  // Tells Files whether a descriptor that they kept still stands for its path.
  virtual Pass begin_pass() { return {}; }
  // Where its files lie, as Files takes a root. Nothing for a recording.
  virtual std::optional<std::string> folder() { return std::nullopt; }

  bool exists(std::string_view path) { return kind(path).has_value(); }
  // Whether a file's absence below this top folder means that the machine lacks it.
  bool records(std::string_view top) { return origin() == Origin::live || exists(top); }

  // Each gives nothing if the file cannot be read, is blank or does not parse.
  std::optional<std::string> text(std::string_view path);
  std::optional<std::uint64_t> number(std::string_view path);
  std::optional<std::uint64_t> hex(std::string_view path);
  // No entries if the directory cannot be read.
  std::vector<Entry> entries(std::string_view path);
};

// Gives a variable's value: a host's, or those of some process.
using Variables = std::function<std::optional<std::string>(const std::string& name)>;

// Gives a link's target. It is only asked about paths with no link before the last place.
using LinkReader = std::function<OrErrno<std::string>(const std::string& path)>;
LinkReader links_of(Host& host);

// The path without links, "." and "..", kept inside the root as chroot would. What cannot be looked at is
// taken to be no link. Fails only on a loop.
OrErrno<std::string> resolve(const LinkReader& links, std::string_view path);
// The same, leaving a link in the last place alone.
OrErrno<std::string> resolve_parent(const LinkReader& links, std::string_view path);

void sort_entries(std::vector<Entry>& entries);

// What an errno from a GPU's sensor file means.
Why reason_for(int code);

}  // namespace keel::host
