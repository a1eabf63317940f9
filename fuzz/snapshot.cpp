// Decompression, tar, and the checks of paths and links.
#include "host/snapshot.hpp"

#include "target.hpp"

void fuzz(std::string_view bytes) {
  using namespace keel;
  const auto snapshot = host::read_snapshot(archive::source_of(bytes));
  if (!snapshot) return;
  for (const auto& [path, node] : snapshot->files->nodes()) {
    require(!path.starts_with('/') && ("/" + path + "/").find("/../") == std::string::npos);
    (void)snapshot->files->read(path);
    (void)snapshot->files->list(path);
  }
}
