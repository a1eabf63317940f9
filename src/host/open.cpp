#include "host/open.hpp"

#include <fcntl.h>
#include <sys/utsname.h>

#include <cstdlib>
#include <utility>

#include "base/strings.hpp"
#include "base/user_file.hpp"
#include "catalog/embedded.hpp"
#include "host/amdsmi_files.hpp"
#include "host/directory_host.hpp"
#include "host/nvml_files.hpp"
#include "host/runtime_files.hpp"
#include "host/sketch.hpp"

namespace keel::host {
namespace {

// The only host that opens a vendor's library.
class LiveHost final : public DirectoryHost {
 public:
  using DirectoryHost::DirectoryHost;

  Origin origin() const override { return Origin::live; }
  OrErrno<std::string> read(std::string_view path) override {
    if (is_runtime_file(path)) return read_runtime_file(path);
    if (AmdSmiFiles::holds(path)) return amdsmi_.read(path);
    return NvmlFiles::holds(path) ? nvml_.read(path) : DirectoryHost::read(path);
  }
  std::unique_ptr<File> file(std::string path) override {
    if (AmdSmiFiles::holds(path)) return amdsmi_.file(std::move(path));
    return NvmlFiles::holds(path) ? nvml_.file(std::move(path)) : DirectoryHost::file(std::move(path));
  }

 private:
  NvmlFiles nvml_;
  AmdSmiFiles amdsmi_;
};

Descriptor open_folder(const std::string& path) {
  return Descriptor(::open(path.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
}

Result<std::shared_ptr<Host>> host_in_folder(Descriptor folder, const std::string& path) {
  auto host = std::make_shared<DirectoryHost>(std::move(folder));
  if (const auto text = host->read(manifest_name)) {  // A snapshot that someone unpacked.
    auto manifest = parse_manifest(*text);
    if (!manifest) return fail("cannot use {}: {}", path, manifest.error().message);
    return replay(host, std::move(*manifest));
  }
  if (const auto sys = host->list("sys"); !sys) {
    if (sys.error() != ENOENT) return fail("cannot use {}: sys: {}", path, describe_errno(sys.error()));
    return fail("cannot use {}: it holds no sys/ folder{}", path,
                host->exists("bus/pci") ? "; name the folder above it" : "");
  }
  return host;
}

}  // namespace

std::optional<bool> monitor_from_environment() {
  const char* value = ::secure_getenv("GPUKEEL_MONITOR");
  if (value == nullptr || *value == '\0') return std::nullopt;
  const std::string word = lower_case(trim(value));
  return word != "0" && word != "off" && word != "no" && word != "false";
}

std::optional<std::string> root_from_environment() {
  const char* root = ::secure_getenv("GPUKEEL_ROOT");
  return root == nullptr || *root == '\0' ? std::nullopt : std::optional<std::string>(root);
}

Result<Snapshot> open_snapshot(const std::string& path) {
  const auto file = open_input(path);
  KEEL_TRY(file);
  auto snapshot = read_snapshot(archive::source_of_descriptor(file->get()));
  if (!snapshot) return fail("cannot use {}: {}", input_name(path), snapshot.error().message);
  return snapshot;
}

text::Anonymizer knowing_own_names() {
  text::Anonymizer anonymizer;
  for (const char* name : {"USER", "LOGNAME", "SUDO_USER", "HOME"}) {
    if (const char* value = ::secure_getenv(name)) anonymizer.add_name(last_component(value));
  }
  if (utsname names{}; ::uname(&names) == 0) {
    std::string_view whole = names.nodename;
    anonymizer.add_name(whole);
    anonymizer.add_name(take_until(whole, '.'));
  }
  return anonymizer;
}

Result<std::shared_ptr<Host>> open_host(const std::optional<std::string>& root) {
  if (!root) {
    Descriptor top = open_folder("/");
    if (!top) return fail("cannot open /: {}", describe_errno(errno));
    return std::make_shared<LiveHost>(std::move(top));
  }
  if (*root != "-") {
    if (Descriptor folder = open_folder(*root)) return host_in_folder(std::move(folder), *root);
  }
  auto snapshot = open_snapshot(*root);
  KEEL_TRY(snapshot);
  if (!snapshot->manifest) return snapshot->files;
  return replay(snapshot->files, std::move(*snapshot->manifest));
}

Result<std::shared_ptr<Host>> open_example() {
  return tree_from_sketch(catalog::example_machine(), Origin::example);
}

}  // namespace keel::host
