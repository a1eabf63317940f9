// A FUSE view of a folder whose reads fail as a driver's do.
//
// usage: fault_fs FOLDER RULES LOG MOUNTPOINT
// RULES is read anew for each call. A line is a part of a path, then "read ERRNO", "open ERRNO", "list
// ERRNO", "delay MS" or "hang 0". A hung read cannot be killed, and returns once its line is gone. LOG gets
// the path of each read.
#define FUSE_USE_VERSION 312
#include <dirent.h>
#include <fcntl.h>
#include <fuse3/fuse.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <fstream>
#include <optional>
#include <string>
#include <thread>

namespace {

std::string folder, rules, log_path;

std::optional<int> rule_for(const std::string& path, const std::string& wanted) {
  std::ifstream lines(rules);
  std::string part;
  std::string action;
  for (int number = 0; lines >> part >> action >> number;) {
    if (action == wanted && path.find(part) != std::string::npos) return number;
  }
  return std::nullopt;
}

int get_attributes(const char* path, struct stat* about, fuse_file_info* /*file*/) {
  return ::lstat((folder + path).c_str(), about) == 0 ? 0 : -errno;
}

int read_link(const char* path, char* target, std::size_t room) {
  const ssize_t size = ::readlink((folder + path).c_str(), target, room - 1);
  if (size < 0) return -errno;
  target[size] = '\0';
  return 0;
}

int list(const char* path, void* out, fuse_fill_dir_t add, off_t /*offset*/, fuse_file_info* /*file*/,
         fuse_readdir_flags /*flags*/) {
  if (const auto code = rule_for(path, "list")) return -*code;
  DIR* entries = ::opendir((folder + path).c_str());
  if (entries == nullptr) return -errno;
  while (const dirent* entry = ::readdir(entries)) add(out, entry->d_name, nullptr, 0, {});
  ::closedir(entries);
  return 0;
}

int open_file(const char* path, fuse_file_info* /*file*/) { return -rule_for(path, "open").value_or(0); }

int read_file(const char* path, char* buffer, std::size_t size, off_t offset, fuse_file_info* /*file*/) {
  std::ofstream(log_path, std::ios::app) << std::string(path) + '\n';
  while (rule_for(path, "hang")) std::this_thread::sleep_for(std::chrono::milliseconds(20));
  std::this_thread::sleep_for(std::chrono::milliseconds(rule_for(path, "delay").value_or(0)));
  if (const auto code = rule_for(path, "read")) return -*code;
  const int file = ::open((folder + path).c_str(), O_RDONLY);
  if (file < 0) return -ENODEV;
  const ssize_t count = ::pread(file, buffer, size, offset);
  ::close(file);
  return static_cast<int>(count);
}

void* start(fuse_conn_info* /*connection*/, fuse_config* config) {
  config->direct_io = 1;
  config->entry_timeout = config->attr_timeout = config->negative_timeout = 0;
  return nullptr;
}

}  // namespace

int main(int count, char** words) {
  if (count != 5) return 2;
  folder = words[1];
  rules = words[2];
  log_path = words[3];
  fuse_operations operations{};
  operations.init = start;
  operations.getattr = get_attributes;
  operations.readlink = read_link;
  operations.readdir = list;
  operations.open = open_file;
  operations.read = read_file;
  std::string foreground = "-f";
  std::string options = "-oro,max_threads=200";
  std::array arguments{words[0], foreground.data(), options.data(), words[4]};
  return fuse_main(arguments.size(), arguments.data(), &operations, nullptr);
}
