// Memory that this process has made ready for others.
#pragma once

#include <vector>

#include "share/messages.hpp"
#include "share/runtime.hpp"

namespace keel::share {

// An allocation or a mapping, as it was when it was exported. Offers have those in common that they overlap
// in.
struct Holding {
  Block block;
  std::uint64_t stamp = 0;
  Descriptor file;  // Keeps VMM memory alive.
};

struct Offer {
  Runtime* runtime = nullptr;
  Layout layout;
  std::vector<std::shared_ptr<const Holding>> holdings;  // In the order of their addresses.

  View view() const;
  // Whether the same memory is still at those addresses. It must run aside.
  bool is_current() const;
};

// A size of 0 reaches to the end of the allocation or mapping.
Outcome<Offer> offer_range(Runtime& runtime, Address pointer, std::uint64_t size);
// For a legacy handle, which names no size: the mapping at `pointer`, and all that may belong with it.
Outcome<Offer> offer_all_from(Runtime& runtime, Address pointer);

}  // namespace keel::share
