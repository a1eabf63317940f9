#pragma once

#include <dlfcn.h>

namespace keel::host {

// Calls a function of a vendor's library that returns a status. -1 if the library lacks it.
template <class... Args>
int call_by_name(void* library, const char* name, Args... arguments) {
  auto* const function = reinterpret_cast<int (*)(Args...)>(::dlsym(library, name));
  return function == nullptr ? -1 : function(arguments...);
}

}  // namespace keel::host
