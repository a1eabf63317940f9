#include "host/manifest.hpp"

#include "target.hpp"

void fuzz(std::string_view bytes) {
  const auto manifest = keel::host::parse_manifest(bytes);
  if (!manifest) return;
  const auto again = keel::host::parse_manifest(manifest_text(*manifest));
  require(again && again->errors == manifest->errors && again->variables == manifest->variables);
}
