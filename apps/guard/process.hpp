// The libraries of a process that matter to the guard, and what they say of a pointer.
#pragma once

#include "guard/image.hpp"

namespace keel::guard {

enum class Role : std::uint8_t { none, hip, rocr, cuda };

struct Process {
  // A wheel may bring its own copies beside the system's.
  static constexpr int most_runtimes = 8;
  static constexpr int no_runtime = -1, no_room = -2;

  Image libc;
  Image threads;  // The C library, or a sanitizer that must know of each thread.
  Image runtimes[most_runtimes];
  Role roles[most_runtimes] = {};

  // Gives its place among the runtimes, or one of the two reasons.
  int add(const Image& image);
  void remove(const Image& image);

  // Neither changes the thread's last error.
  bool is_vmm_for_hip(const Image& hip, Address pointer) const;
  static bool is_vmm_for_rocr(const Image& rocr, Address pointer, std::size_t size);

  // The file that holds the code at `address`, or null.
  const char* file_at(Address address) const;
};

}  // namespace keel::guard
