// Snapshots as archives, and as hosts.
#pragma once

#include <memory>
#include <optional>

#include "archive/compression.hpp"
#include "host/manifest.hpp"
#include "host/tree.hpp"

namespace keel::host {

// A snapshot of 64 MI300 partitions has about 20,000 entries and 20 MiB.
inline constexpr std::uint64_t largest_snapshot = std::uint64_t{256} << 20U;
inline constexpr std::size_t most_snapshot_entries = 250'000;
inline constexpr std::size_t longest_snapshot_path = 1024;
inline constexpr std::size_t deepest_snapshot_path = 64;

struct Snapshot {
  std::shared_ptr<Tree> files;
  std::optional<Manifest> manifest;  // A plain archive of sys/ has none.
};

// Nothing is written to disk. Messages are to follow the archive's name.
Result<Snapshot> read_snapshot(archive::Source source);
std::string snapshot_as_tar(const Snapshot& snapshot);

// `files` with the errors, variables and time that the manifest records.
std::shared_ptr<Host> replay(std::shared_ptr<Host> files, Manifest manifest);

}  // namespace keel::host
