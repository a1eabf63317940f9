// A loaded library, read through its own tables. The loader's functions cannot be used while it is loading
// one.
#pragma once

#include <link.h>

#include "guard/system.hpp"

namespace keel::guard {

struct Image {
  Address base = 0;
  const ElfW(Dyn) * dynamic = nullptr;
  const char* path = "";

  explicit operator bool() const { return dynamic != nullptr; }

  // Whether its file or its soname is "STEM.so..." or, as wheels rename them, "STEM-...".
  bool is_called(const char* stem) const;
  // 0 if it does not define it.
  Address function(const char* name) const;
  bool has(const char* name) const { return function(name) != 0; }
  // The first of that type, or with an address the one that holds it. Null if there is none.
  const ElfW(Phdr) * segment(ElfW(Word) type, Address address = 0) const;
  // Whether its code needs thread-local storage at a fixed distance from the thread.
  bool needs_static_storage() const;

  template <class... Args>
  int call(const char* name, Args... arguments) const {
    const Address found = function(name);
    return found == 0 ? -1 : at_address<int (*)(Args...)>(found)(arguments...);
  }

  // Changes the symbol itself, so that every way of binding it leads to `hook`, and at no cost to other
  // calls. No other library may have been bound to it yet.
  bool redirect(const char* name, Address hook) const;

 private:
  const ElfW(Dyn) * entry(ElfW(Sxword) tag) const;
  Address table(ElfW(Sxword) tag) const;
  ElfW(Sym) * symbol(const char* name) const;
};

}  // namespace keel::guard
