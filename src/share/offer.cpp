#include "share/offer.hpp"

#include <fcntl.h>
#include <sys/select.h>

#include <algorithm>
#include <atomic>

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

// Without a stamp, only one who is told of every unmapping knows that a holding is still what lies there.
Outcome<void> add_holding(Offer& offer, const Block& block, bool is_watched) {
  static std::atomic<std::uint64_t> last_serial = 0;
  if (offer.holdings.size() == most_pieces) {
    return refuse(Fault::not_shareable, "the range has more than {} mappings; share it in parts",
                  most_pieces);
  }
  const std::uint64_t stamp = offer.runtime->stamp_of(block.start);
  auto holding = stamp != 0 || is_watched ? Desk::of_process().holding_of(block.start, stamp) : nullptr;
  if (!holding) {
    Outcome<Descriptor> file = block.kind == Kind::vmm
                                   ? offer.runtime->export_mapping(block).and_then(out_of_the_way)
                                   : Descriptor();
    KEEL_TRY(file);
    holding = std::make_shared<Holding>(Holding{block, stamp, ++last_serial, std::move(*file)});
  }
  offer.holdings.push_back(std::move(holding));
  offer.layout.span = block.end() - offer.start;
  return {};
}

Outcome<Offer> walk_range(Runtime& runtime, Address pointer, std::uint64_t size) {
  const Block first = runtime.classify(pointer);
  KEEL_TRY(is_shareable(first, runtime.family(), pointer));
  Offer offer{&runtime,
              first.start,
              {first.kind, runtime.name_of(first.device), 0, pointer - first.start,
               size > 0 ? size : first.end() - pointer},
              {}};
  for (Block block = first;;) {
    KEEL_TRY(add_holding(offer, block, false));
    const std::uint64_t reached = block.end() - pointer;
    if (reached >= size) break;
    block = first.kind == Kind::vmm ? runtime.classify(block.end()) : Block();
    if (block.kind != Kind::vmm) {
      return refuse(Fault::not_shareable, "only {} of the {} bytes at {:#x} are {}", reached, size, pointer,
                    first.kind == Kind::vmm ? "mapped" : "in one allocation");
    }
  }
  if (first.kind == Kind::plain) {
    const auto handle = runtime.export_plain(first);
    KEEL_TRY(handle);
    offer.layout.handle = *handle;
  }
  offer.count_holdings();
  return offer;
}

// All handles into one reservation cover the same mappings, so that an importer maps those only once.
Outcome<Offer> walk_around(Runtime& runtime, Address pointer, std::optional<Range> reservation) {
  const Block own = runtime.classify(pointer);
  KEEL_TRY(is_shareable(own, runtime.family(), pointer));
  if (own.kind != Kind::vmm) return refuse(Fault::not_shareable, "{:#x} is not VMM memory", pointer);
  const Range bounds = reservation
                           ? *reservation
                           : runtime.reservation_around(pointer).value_or(Range{own.start, UINTPTR_MAX});
  // CUDA tells a program that the whole reservation is the allocation, so its offsets can cross a gap.
  const bool crosses_gaps = runtime.family() == Family::cuda;
  Address start = crosses_gaps ? bounds.start : own.start;
  while (start > bounds.start) {
    const Block before = runtime.classify(start - 1);
    if (before.kind != Kind::vmm) break;
    start = before.start;
  }
  Offer offer{&runtime, start, {Kind::vmm, runtime.name_of(own.device), 0, own.start - start, own.size}, {}};
  for (Address at = start; at < std::min(bounds.end, start + largest_span);) {
    const Block block = runtime.classify(at);
    if (block.kind != Kind::vmm && !crosses_gaps) break;
    if (block.kind == Kind::vmm) KEEL_TRY(add_holding(offer, block, true));
    at = block.kind == Kind::vmm ? block.end() : at + cuda_granule;
  }
  if (offer.layout.span <= offer.layout.offset) {
    return refuse(Fault::not_shareable, "{:#x} was unmapped meanwhile", pointer);
  }
  offer.count_holdings();
  return offer;
}

}  // namespace

void Offer::count_holdings() {
  layout.piece_count = layout.kind == Kind::vmm ? static_cast<std::uint32_t>(holdings.size()) : 0;
  std::string numbers = formatted("{} {}", start, layout.span);
  for (const auto& one : holdings) numbers.append(" ").append(std::to_string(one->serial));
  layout.content = std::hash<std::string>()(numbers);
}

View Offer::view() const {
  return {
      {layout.kind, start, layout.span, holdings.front()->block.device}, start + layout.offset, layout.size};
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

Outcome<Offer> offer_all_around(Runtime& runtime, Address pointer, std::optional<Range> reservation) {
  Outcome<Offer> offer;
  runtime.aside([&] { offer = walk_around(runtime, pointer, reservation); });
  return offer;
}

}  // namespace keel::share
