// The door to the files that a user asks about, and to those that they lead to. Unlike a Host's, these are
// large, and are read in pieces.
#pragma once

#include "archive/bytes.hpp"
#include "host/host.hpp"

namespace keel::host {

// Paths are this machine's. One that lies in the root stays there, as it would after chroot.
class Files {
 public:
  struct About {
    bool regular = false, directory = false;
    std::pair<std::uint64_t, std::uint64_t> id;
  };

  struct Access {
    std::uint64_t mode = 0, group = 0;
    int refusal = 0;  // The errno that opening it to read and write would give.
    bool in_group = false;
  };

  // `root` is absolute and has no slash at its end; empty for this machine's own.
  explicit Files(std::string root = "") : root_(std::move(root)) {}

  const std::string& root() const { return root_; }
  bool in_root(std::string_view path) const;
  // Where a path that a program in the root would use lies on this machine.
  std::string rooted(std::string_view path) const;

  // Absolute, and without links, "." or "..". The file exists.
  OrErrno<std::string> real(const std::string& path) const;
  OrErrno<About> about(const std::string& path) const;
  // For this process, found out without opening the file.
  OrErrno<Access> access(const std::string& path) const;
  bool is_file(const std::string& path) const { return about(path).value_or(About()).regular; }
  bool is_folder(const std::string& path) const { return about(path).value_or(About()).directory; }
  // In the order of the names.
  OrErrno<std::vector<Entry>> list(const std::string& path) const;
  std::vector<Entry> entries(const std::string& path) const;

  // Only a regular file: opening a device can change it.
  Result<archive::Bytes> open(const std::string& path) const;
  // All of a file, whatever size it claims.
  OrErrno<std::string> read(const std::string& path, std::size_t limit) const;

 private:
  OrErrno<std::string> reachable(const std::string& path) const;

  std::string root_;
};

// Standard input, or a pipe by its name. What cannot be read at an offset is held in memory.
inline constexpr std::size_t largest_piped_input = std::size_t{1} << 30U;
Result<archive::Bytes> open_stream(const std::string& path);

std::uint64_t own_user_id();

// A process's folder in /proc.
std::string process_folder(std::uint64_t pid);

// The cores that this process's control group may use; 0 if there is no limit.
double core_quota();

}  // namespace keel::host
