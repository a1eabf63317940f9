#include "host/host.hpp"

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <utility>

#include "base/strings.hpp"

namespace keel::host {
namespace {

constexpr int most_links = 40;

class CopiedFile final : public File {
 public:
  CopiedFile(Host& host, std::string path) : host_(host), path_(std::move(path)) {}

  OrErrno<std::string_view> read(Pass /*pass*/, std::span<char> buffer) override {
    const auto content = host_.read(path_);
    KEEL_TRY(content);
    return std::string_view(buffer.data(), content->copy(buffer.data(), buffer.size()));
  }

 private:
  Host& host_;
  std::string path_;
};

}  // namespace

std::optional<std::string> Host::variable(const std::string& name) {
  const char* value = ::secure_getenv(name.c_str());
  return value == nullptr ? std::nullopt : std::optional<std::string>(value);
}

double Host::now() {
  using namespace std::chrono;
  return static_cast<double>(duration_cast<microseconds>(system_clock::now().time_since_epoch()).count()) /
         1e6;
}

std::unique_ptr<File> Host::file(std::string path) {
  return std::make_unique<CopiedFile>(*this, std::move(path));
}

std::optional<std::string> Host::text(std::string_view path) {
  const auto content = read(path);
  if (!content || trim(*content).empty()) return std::nullopt;
  return std::string(trim(*content));
}

std::optional<std::uint64_t> Host::number(std::string_view path) {
  return parse_unsigned(read(path).value_or(""));
}

std::optional<std::uint64_t> Host::hex(std::string_view path) { return parse_hex(read(path).value_or("")); }

std::vector<Entry> Host::entries(std::string_view path) { return list(path).value_or(std::vector<Entry>()); }

LinkReader links_of(Host& host) {
  return [&host](const std::string& path) { return host.link(path); };
}

OrErrno<std::string> resolve(const LinkReader& links, std::string_view path) {
  std::string done;
  std::string to_do(path);
  std::string_view rest = to_do;
  for (int followed = 0; !rest.empty();) {
    const std::string_view name = take_until(rest, '/');
    if (name.empty() || name == ".") continue;
    if (name == "..") {
      const std::size_t slash = done.rfind('/');
      done.resize(slash == std::string::npos ? 0 : slash);
      continue;
    }
    const std::size_t parent_size = done.size();
    done.append(done.empty() ? "" : "/").append(name);
    const auto target = links(done);
    if (!target) continue;
    if (++followed > most_links) return errno_of(ELOOP);
    done.resize(target->starts_with('/') ? 0 : parent_size);
    to_do = formatted("{}/{}", *target, rest);
    rest = to_do;
  }
  return done;
}

OrErrno<std::string> resolve_parent(const LinkReader& links, std::string_view path) {
  const std::string_view name = last_component(path);
  if (name.empty() || name == "." || name == "..") return resolve(links, path);
  auto parent = resolve(links, path.substr(0, path.size() - name.size()));
  if (parent) parent->append(parent->empty() ? "" : "/").append(name);
  return parent;
}

void sort_entries(std::vector<Entry>& entries) {
  std::ranges::sort(entries, [](const Entry& a, const Entry& b) {
    return a.name.size() != b.name.size() ? a.name.size() < b.name.size() : a.name < b.name;
  });
}

Why reason_for(int code) {
  switch (code) {
    case ENOENT:
    case EOPNOTSUPP:
    case EINVAL:
    case ENODATA:
    case ENOSYS: return Why::unsupported;
    // amdgpu refuses with EPERM up to Linux 6.17 and with EBUSY after; neither is about permissions.
    case EPERM:
    case EBUSY: return Why::in_reset;
    case EACCES: return Why::permission_denied;
    case ENODEV:
    case ENXIO: return Why::gone;
    case ETIME:
    case ETIMEDOUT: return Why::timed_out;
    case ELIBACC:
    case ELIBBAD: return Why::no_library;
    case never_read: return Why::not_recorded;
    default: return Why::read_failed;
  }
}

}  // namespace keel::host
