// The little that the guard needs in place of a C library. With one, the loader would map and start a second
// copy of it in every process.
#pragma once

#include <sys/syscall.h>

#include <cstddef>

#include "host/memory_api.hpp"

namespace keel::guard {

using host::Address;

// Gives a negative errno on failure, and leaves the program's errno alone.
inline long system_call(long number, Address first = 0, Address second = 0, Address third = 0) {
#if defined(__x86_64__)
  asm volatile("syscall" : "+a"(number) : "D"(first), "S"(second), "d"(third) : "rcx", "r11", "memory");
  return number;
#elif defined(__aarch64__)
  register long x8 asm("x8") = number;
  register Address x0 asm("x0") = first;
  register Address x1 asm("x1") = second;
  register Address x2 asm("x2") = third;
  asm volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2) : "memory");
  return static_cast<long>(x0);
#endif
}

template <class Pointer>
Pointer at_address(Address address) {
  return reinterpret_cast<Pointer>(address);  // NOLINT(performance-no-int-to-ptr)
}

template <class Pointer>
Address address_of(Pointer pointer) {
  return reinterpret_cast<Address>(pointer);
}

// What follows `start` in `text`, or null if it does not begin so.
inline const char* after(const char* text, const char* start) {
  for (; *start != '\0'; ++text, ++start) {
    if (*text != *start) return nullptr;
  }
  return text;
}

inline bool equals(const char* text, const char* other) {
  const char* rest = after(text, other);
  return rest != nullptr && *rest == '\0';
}

inline const char* file_name(const char* path) {
  const char* name = path;
  for (; *path != '\0'; ++path) name = *path == '/' ? path + 1 : name;
  return name;
}

}  // namespace keel::guard
