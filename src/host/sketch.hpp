#pragma once

#include <memory>
#include <string_view>

#include "host/tree.hpp"

namespace keel::host {

// Builds a tree from text, for the example machine and for tests:
//
//   [sys/class/drm]          makes a folder; the names that follow are inside it
//   version = drm 1.1.0      a file; a line feed is added, and " | " separates lines
//   table =x 7800 0103       a file of bytes, in hexadecimal
//   card0 -> sys/devices/x   a link to a path from the root
//   fd/3 => /dev/kfd         a link with just this target
//   # a comment
Result<std::shared_ptr<Tree>> tree_from_sketch(std::string_view sketch, Origin origin);

}  // namespace keel::host
