// What takes the place of a runtime's functions. Each is given the real one.
#pragma once

#include "guard/notice.hpp"

namespace keel::guard {

using host::memory::LegacyHandle;

struct Hooked {
  const Process& process;
  Role role;
  const Image& runtime;
  Address real;
  Call call;
  bool bridges;
};

int export_handle(const Hooked& hooked, LegacyHandle* handle, Address pointer);
int export_rocr_handle(const Hooked& hooked, Address pointer, std::size_t size, void* handle);
int open_handle(const Hooked& hooked, Address* pointer, LegacyHandle handle, unsigned flags);
int close_handle(const Hooked& hooked, Address pointer);
int unmap(const Hooked& hooked, Address pointer, std::size_t size);
int reserve(const Hooked& hooked, Address* start, std::size_t size, std::size_t alignment, Address wanted,
            unsigned long long flags);
int create_shareable(const Hooked& hooked, void* handle, std::size_t size,
                     const host::memory::AllocationProperties* properties, unsigned long long flags);

}  // namespace keel::guard
