// A vendor's library that the program has loaded by itself.
#pragma once

#include <string>
#include <string_view>

#include "host/symbols.hpp"

namespace keel::host {

// Once found, it stays loaded.
class LoadedLibrary {
 public:
  LoadedLibrary() = default;
  // By the start of its name, "libamdhip64", as wheels bring copies under other names.
  static LoadedLibrary with_stem(std::string_view stem);
  static LoadedLibrary at(const std::string& path);

  explicit operator bool() const { return handle_ != nullptr; }
  void* handle() const { return handle_; }

  // These also find the functions of the libraries that it needs.
  bool has(const char* name) const { return handle_ != nullptr && ::dlsym(handle_, name) != nullptr; }
  template <class... Args>
  int call(const char* name, Args... arguments) const {
    return handle_ == nullptr ? -1 : call_by_name(handle_, name, arguments...);
  }

 private:
  void* handle_ = nullptr;
};

}  // namespace keel::host
