#include "share/import.hpp"

#include "share/desk.hpp"
#include "text/printable.hpp"

namespace keel::share {
namespace {

std::string unseen_gpu(const GpuName& name) {
  const std::string_view address(name.pci_address.data(), name.pci_address.size());
  return formatted(
      "the memory is on the GPU at {}, which this process does not see, or cannot tell from another",
      text::printable(address.substr(0, address.find('\0'))));
}

}  // namespace

Outcome<std::unique_ptr<Import>> Import::open(Runtime& runtime, const Token& token, std::optional<int> device,
                                              Patience patience) {
  auto reply = ask_owner({token, 0}, patience);
  KEEL_TRY(reply);
  const Layout layout = reply->answer.layout;
  std::optional<int> owner;
  runtime.aside([&] { owner = runtime.device_called(layout.gpu); });
  if (!device && !owner) {
    return refuse(Fault::no_such_gpu, "{}; make it visible, or name a device", unseen_gpu(layout.gpu));
  }
  const int user = device ? *device : *owner;

  auto made = std::make_unique<Import>(runtime);
  auto seat = runtime.seat(user);
  KEEL_TRY(seat);
  made->seat_ = std::move(*seat);
  made->view_.exposed = {layout.kind, 0, layout.span, owner.value_or(-1)};
  auto done = made->seat_->run([&] {
    return layout.kind == Kind::plain ? made->attach(layout, owner.value_or(user))
                                      : made->map_all(token, std::move(*reply), user, patience);
  });
  if (!done && done.error().fault == Fault::call_failed) {
    if (!owner) done.error().message += "; " + unseen_gpu(layout.gpu);
    if (owner && owner != user) {
      done.error().message += formatted("; device {} may have no access to device {}", user, *owner);
    }
    // A legacy handle dies with its owner.
    if (const auto still = check_token(token, patience); !still && still.error().fault == Fault::withdrawn) {
      done = still;
    }
  }
  KEEL_TRY(done);
  made->view_.pointer = made->view_.exposed.start + layout.offset;
  made->content_ = layout.content;
  made->view_.size = layout.size;
  return made;
}

Outcome<void> Import::attach(const Layout& layout, int owner) {
  const auto start = runtime_.open_plain(layout.handle, owner);
  KEEL_TRY(start);
  view_.exposed.start = *start;
  if (runtime_.classify(*start + layout.span - 1).start != runtime_.classify(*start).start) {
    return refuse(Fault::bad_message, "the owner's memory is smaller than it says");
  }
  return {};
}

Outcome<void> Import::map_all(const Token& token, Reply reply, int device, Patience& patience) {
  const Layout layout = reply.answer.layout;
  Address start = 0;
  KEEL_TRY(runtime_.call("MemAddressReserve", &start, layout.span, std::size_t{0}, Address{0}, 0ULL));
  view_.exposed.start = start;
  mappings_.reserve(layout.piece_count);
  std::uint64_t unbroken = layout.offset;
  for (;;) {
    for (std::size_t i = 0; i < reply.files.size(); ++i) {
      const Piece& piece = reply.answer.pieces[i];
      if (!mappings_.empty() && piece.offset < mappings_.back().piece.offset + mappings_.back().piece.size) {
        return refuse(Fault::bad_message, "the owner's mappings overlap");
      }
      KEEL_TRY(map_one(piece, reply.files[i].get(), device));
      if (unbroken - piece.offset < piece.size) unbroken = piece.offset + piece.size;
    }
    reply.files.clear();
    if (mappings_.size() == layout.piece_count) break;
    auto next = ask_owner({token, static_cast<std::uint32_t>(mappings_.size())}, patience);
    KEEL_TRY(next);
    if (next->answer.layout != layout) return refusal_for(Standing::changed);
    reply = std::move(*next);
  }
  if (unbroken < layout.offset + layout.size) {
    return refuse(Fault::bad_message, "the owner's mappings do not cover its range");
  }
  return {};
}

Outcome<void> Import::map_one(const Piece& piece, int file, int device) {
  const auto handle = runtime_.import_mapping(file, piece.size);
  KEEL_TRY(handle);
  Mapping& mapping = mappings_.emplace_back(Mapping{piece, *handle});
  const Address place = view_.exposed.start + piece.offset;
  KEEL_TRY(runtime_.call("MemMap", place, piece.size, std::size_t{0}, *handle, 0ULL));
  // hipMemMap reports success even if it mapped nothing, and hipMemUnmap then crashes.
  mapping.is_mapped = runtime_.family() == Family::cuda || runtime_.is_mapped(place);
  if (!mapping.is_mapped) return refuse(Fault::call_failed, "hipMemMap mapped nothing");
  const host::memory::Access access{{host::memory::on_device, device}, host::memory::read_and_write};
  return runtime_.call("MemSetAccess", place, piece.size, &access, std::size_t{1});
}

void Import::detach() {
  const Block& all = view_.exposed;
  if (all.kind == Kind::plain) {
    (void)runtime_.call("IpcCloseMemHandle", all.start);
    return;
  }
  // Closing a legacy handle waits for the device too. Unmapping alone would make a running kernel fault.
  if (view_.pointer != 0) runtime_.wait_for_device();
  // One at a time: HIP before 7 cannot unmap several.
  for (const Mapping& one : mappings_) {
    if (one.is_mapped) (void)runtime_.call("MemUnmap", all.start + one.piece.offset, one.piece.size);
    (void)runtime_.call("MemRelease", one.handle);
  }
  (void)runtime_.call("MemAddressFree", all.start, all.size);
}

Import::~Import() {
  // No runtime works in a forked child.
  if (process_ != ::getpid()) (void)seat_.release();
  if (!seat_ || view_.exposed.start == 0) return;
  const auto work = [this] {
    detach();
    return Outcome<void>();
  };
  try {
    (void)seat_->run(work);
  } catch (const std::system_error&) {  // No thread is to be had. A changed last error is the lesser harm.
    (void)work();
  }
}

Outcome<void> check_token(const Token& token, Patience patience) {
  if (const auto own = Desk::of_process().look_up(token)) return own->map([](const View&) {});
  return ask_owner({token}, patience).map([](const Reply&) {});
}

}  // namespace keel::share
