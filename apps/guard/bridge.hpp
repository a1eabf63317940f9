// Between the guard and libgpukeel_bridge.so, which it loads from its own folder when it is first needed. The
// two are built together, and this is no public interface.
#pragma once

#include "host/memory_api.hpp"

namespace keel::guard {

struct Bridge {
  struct Runtime {
    bool is_cuda;
    const char* path;
  };
  struct Why {
    char text[400];
  };
  enum class Opened : std::uint8_t { yes, no, own_handle };

  bool (*export_mapping)(Runtime runtime, host::Address pointer, host::memory::LegacyHandle& handle,
                         Why& why);
  Opened (*open)(Runtime runtime, const host::memory::LegacyHandle& handle, host::Address& pointer, Why& why);
  // False if the pointer is not one from open().
  bool (*close)(host::Address pointer);
  void (*before_unmap)(host::Address pointer, std::size_t size);
  void (*after_reserve)(host::Address start, std::size_t size);
};

inline constexpr const char* bridge_file = "libgpukeel_bridge.so";
inline constexpr const char* bridge_entry = "gpukeel_bridge_1";

}  // namespace keel::guard
