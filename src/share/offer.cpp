#include "share/offer.hpp"

#include <fcntl.h>
#include <sys/select.h>

#include <algorithm>

#include "share/desk.hpp"
#include "share/socket.hpp"

namespace keel::share {
namespace {

constexpr Address cuda_granule = 2U << 20U;

Outcome<void> is_shareable(const Block& block, Family family, Address pointer) {
  const std::string_view prefix = family == Family::hip ? "hip" : "cuda";
  const auto instead = [&](std::string_view what) {
    return refuse(Fault::not_shareable, "{:#x} is {}; allocate it with {}Malloc, or copy it to such memory",
                  pointer, what, prefix);
  };
  switch (block.kind) {
    case Kind::plain:
    case Kind::vmm: return {};
    case Kind::pool: return instead("from a stream-ordered pool, which has no handle of its own");
    case Kind::managed: return instead("managed memory, which belongs to one process");
    case Kind::host:
      return refuse(Fault::not_shareable,
                    "{:#x} is host memory; share it with memfd_create or shm_open, and register it with "
                    "{}HostRegister in each process",
                    pointer, prefix);
    case Kind::unknown: break;
  }
  return refuse(Fault::not_shareable,
                "the runtime has no memory at {:#x}; it may have been freed or unmapped, or come from malloc",
                pointer);
}

// Runtimes leave theirs open across exec. Where the limit allows, it also leaves the numbers that select()
// can use.
Outcome<Descriptor> out_of_the_way(const Descriptor& file) {
  Descriptor moved(::fcntl(file.get(), F_DUPFD_CLOEXEC, FD_SETSIZE));
  if (!moved) moved = Descriptor(::fcntl(file.get(), F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
  if (!moved) return refusal_for_errno("keep a mapping", errno);
  return moved;
}

Outcome<void> add_holding(Offer& offer, const Block& block) {
  if (offer.holdings.size() == most_pieces) {
    return refuse(Fault::not_shareable, "the range has more than {} mappings; share it in parts",
                  most_pieces);
  }
  const std::uint64_t stamp = offer.runtime->stamp_of(block.start);
  auto holding = Desk::of_process().holding_of(block.start, stamp);
  if (!holding) {
    Outcome<Descriptor> file = block.kind == Kind::vmm
                                   ? offer.runtime->export_mapping(block).and_then(out_of_the_way)
                                   : Descriptor();
    KEEL_TRY(file);
    holding = std::make_shared<Holding>(Holding{block, stamp, std::move(*file)});
  }
  offer.holdings.push_back(std::move(holding));
  offer.layout.piece_count += block.kind == Kind::vmm ? 1 : 0;
  offer.layout.span = block.end() - offer.holdings.front()->block.start;
  return {};
}

Outcome<Offer> offer_first_block(Runtime& runtime, Address pointer) {
  const Block block = runtime.classify(pointer);
  KEEL_TRY(is_shareable(block, runtime.family(), pointer));
  Offer offer{&runtime,
              {block.kind, runtime.name_of(block.device), 0, pointer - block.start, block.end() - pointer},
              {}};
  KEEL_TRY(add_holding(offer, block));
  return offer;
}

Outcome<Offer> walk_range(Runtime& runtime, Address pointer, std::uint64_t size) {
  auto offer = offer_first_block(runtime, pointer);
  KEEL_TRY(offer);
  const Block first = offer->holdings.front()->block;
  if (size > 0) offer->layout.size = size;
  for (Address end = first.end(); end - pointer < size; end = offer->holdings.back()->block.end()) {
    const Block next = first.kind == Kind::vmm ? runtime.classify(end) : Block();
    if (next.kind != Kind::vmm) {
      return refuse(Fault::not_shareable, "only {} of the {} bytes at {:#x} are {}", end - pointer, size,
                    pointer, first.kind == Kind::vmm ? "mapped" : "in one allocation");
    }
    KEEL_TRY(add_holding(*offer, next));
  }
  if (first.kind == Kind::plain) {
    const auto handle = runtime.export_plain(first);
    KEEL_TRY(handle);
    offer->layout.handle = *handle;
  }
  return offer;
}

Outcome<Offer> walk_onward(Runtime& runtime, Address pointer) {
  auto offer = offer_first_block(runtime, pointer);
  KEEL_TRY(offer);
  const Block first = offer->holdings.front()->block;
  if (first.kind != Kind::vmm) return refuse(Fault::not_shareable, "{:#x} is not VMM memory", pointer);
  offer->layout.offset = 0;
  offer->layout.size = first.size;
  const Address limit =
      std::min(runtime.end_of_reservation(pointer).value_or(UINTPTR_MAX), first.start + largest_span);
  for (Address at = first.end(); at < limit;) {
    const Block next = runtime.classify(at);
    if (next.kind != Kind::vmm) {
      // CUDA tells a program that the whole reservation is the allocation, so its offsets can cross a gap.
      if (runtime.family() == Family::hip) break;
      at += cuda_granule;
      continue;
    }
    KEEL_TRY(add_holding(*offer, next));
    at = next.end();
  }
  return offer;
}

}  // namespace

View Offer::view() const {
  const Block& first = holdings.front()->block;
  return {{first.kind, first.start, layout.span, first.device}, first.start + layout.offset, layout.size};
}

bool Offer::is_current() const {
  return std::ranges::all_of(holdings, [&](const auto& one) {
    if (one->stamp != 0) return runtime->stamp_of(one->block.start) == one->stamp;
    const Block now = runtime->classify(one->block.start);
    return now.kind == one->block.kind && now.start == one->block.start && now.size == one->block.size;
  });
}

Outcome<Offer> offer_range(Runtime& runtime, Address pointer, std::uint64_t size) {
  Outcome<Offer> offer;
  runtime.aside([&] { offer = walk_range(runtime, pointer, size); });
  return offer;
}

Outcome<Offer> offer_all_from(Runtime& runtime, Address pointer) {
  Outcome<Offer> offer;
  runtime.aside([&] { offer = walk_onward(runtime, pointer); });
  return offer;
}

}  // namespace keel::share
