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
  std::uint64_t serial = 0;
  Descriptor file;  // Keeps VMM memory alive.
};

struct Offer {
  Runtime* runtime = nullptr;
  Address start = 0;
  Layout layout;
  std::vector<std::shared_ptr<const Holding>> holdings;  // In the order of their addresses.

  // Brings the layout up to date with the holdings.
  void count_holdings();
  View view() const;
  // Whether the same memory is still at those addresses. It must run aside.
  bool is_current() const;
};

// A size of 0 reaches to the end of the allocation or mapping.
Outcome<Offer> offer_range(Runtime& runtime, Address pointer, std::uint64_t size);
// For a legacy handle, which names no size: the mapping at `pointer`, with all that may belong to it. The
// caller must tell the desk of every unmapping.
Outcome<Offer> offer_all_around(Runtime& runtime, Address pointer, std::optional<Range> reservation);

}  // namespace keel::share
