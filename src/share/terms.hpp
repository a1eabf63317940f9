// What all parts of sharing speak of.
#pragma once

#include <array>
#include <chrono>

#include "base/error.hpp"
#include "host/memory_api.hpp"

namespace keel::share {

using host::Address;
using host::memory::LegacyHandle;
using Patience = std::chrono::nanoseconds;

inline constexpr Patience usual_patience = std::chrono::seconds(10);

// Both have the numbers of the C interface.
enum class Family : std::uint8_t { hip, cuda };
enum class Kind : std::uint8_t { unknown, plain, vmm, pool, managed, host };

enum class Fault : std::uint8_t {
  bad_argument,
  bad_message,
  no_such_gpu,
  not_shareable,
  withdrawn,
  no_answer,
  other_user,
  no_runtime,
  call_failed
};

struct Refusal {
  Fault fault;
  std::string message;
};

template <class T>
using Outcome = tl::expected<T, Refusal>;

template <class... Args>
tl::unexpected<Refusal> refuse(Fault fault, fmt::format_string<Args...> pattern, Args&&... arguments) {
  return tl::unexpected<Refusal>(Refusal{fault, formatted(pattern, std::forward<Args>(arguments)...)});
}

struct Range {
  Address start = 0, end = 0;
};

// An allocation, or one mapping of VMM memory.
struct Block {
  Kind kind = Kind::unknown;
  Address start = 0;
  std::uint64_t size = 0;
  int device = -1;

  Address end() const { return start + size; }
  bool holds(Address pointer) const { return pointer - start < size; }
};

// Ordinals differ between processes. Some Radeons have no UUID, and partitions may have one address.
struct GpuName {
  std::array<char, 16> uuid{}, pci_address{};

  bool operator==(const GpuName&) const = default;
};

// What a process has of a share.
struct View {
  Block exposed;
  Address pointer = 0;
  std::uint64_t size = 0;
};

}  // namespace keel::share
