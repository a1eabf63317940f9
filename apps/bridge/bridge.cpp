// Legacy handles that carry a token, with the rules of the runtime's own.
#include "guard/bridge.hpp"

#include <algorithm>
#include <cstring>
#include <map>

#include "share/desk.hpp"
#include "share/import.hpp"

namespace keel::guard {
namespace {

using share::Address;
using share::LegacyHandle;
using share::Outcome;

class Books {
 public:
  // Never destroyed: the runtime may have ended by then.
  static Books& of_process() {
    static auto* const books = new Books;
    return *books;
  }

  // A handle that is opened again on one device gives the same address, until it has been closed as often.
  Outcome<Address> open(share::Runtime& runtime, const share::Token& token) {
    const int device = runtime.current_device();
    if (device < 0) return share::refuse(share::Fault::no_runtime, "the thread has no current device");
    share::Patience patience = share::usual_patience;
    const auto reply = share::ask_owner({token}, patience);
    KEEL_TRY(reply);
    const share::Layout& layout = reply->answer.layout;
    const auto owner = std::to_array(token.socket);
    if (const auto known = note_opening({owner, device, nullptr}, layout.content, layout.offset)) {
      return *known;
    }
    auto import = share::Import::open(runtime, token, device, patience);
    KEEL_TRY(import);
    const Opening made{owner, device, std::move(*import)};
    return *note_opening(made, made.import->content(),
                         made.import->view().pointer - made.import->view().exposed.start);
  }

  bool close(Address pointer) {
    std::shared_ptr<share::Import>
        import;  // If it is the last, it is unmapped after the lock, as that waits for the device.
    const std::lock_guard lock(mutex_);
    const auto known = openings_.find(pointer);
    if (known == openings_.end()) return false;
    import = std::move(known->second.import);
    openings_.erase(known);
    return true;
  }

  // It takes the place of those that it overlaps, which must have been freed.
  void note_reservation(share::Range range) {
    const std::lock_guard lock(mutex_);
    auto old = reservations_.upper_bound(range.start);
    while (old != reservations_.end() && old->second.start < range.end) old = reservations_.erase(old);
    reservations_[range.end] = range;
  }

  std::optional<share::Range> reservation_around(Address pointer) {
    const std::lock_guard lock(mutex_);
    const auto found = reservations_.upper_bound(pointer);
    return found != reservations_.end() && found->second.start <= pointer ? std::optional(found->second)
                                                                          : std::nullopt;
  }

 private:
  struct Opening {
    std::array<unsigned char, sizeof share::Token::socket> owner;
    int device;
    std::shared_ptr<share::Import> import;
  };

  // In an import of those mappings that is there already, else in the one that it brings.
  std::optional<Address> note_opening(Opening opening, std::uint64_t content, std::uint64_t offset) {
    const std::lock_guard lock(mutex_);
    const auto same = std::ranges::find_if(openings_, [&](const auto& one) {
      return one.second.owner == opening.owner && one.second.device == opening.device &&
             one.second.import->content() == content;
    });
    if (same != openings_.end()) opening.import = same->second.import;
    if (!opening.import) return std::nullopt;
    const Address pointer = opening.import->view().exposed.start + offset;
    openings_.emplace(pointer, std::move(opening));
    return pointer;
  }

  std::mutex mutex_;
  std::multimap<Address, Opening> openings_;
  std::map<Address, share::Range> reservations_;  // By their ends.
};

template <class Body>
bool succeeds(Bridge::Runtime which, Bridge::Why& why, Body body) {
  const auto fail = [&](std::string_view message) {
    why.text[message.copy(why.text, sizeof why.text - 1)] = '\0';
    return false;
  };
  try {
    const Outcome<void> done =
        share::Runtime::find(which.is_cuda ? share::Family::cuda : share::Family::hip, which.path)
            .and_then(body);
    return done || fail(done.error().message);
  } catch (const std::exception& error) {
    return fail(error.what());
  }
}

// Programs compare handles to avoid opening one twice, so the same memory gives the same bytes.
bool export_mapping(Bridge::Runtime which, Address pointer, LegacyHandle& handle, Bridge::Why& why) {
  return succeeds(which, why, [&](share::Runtime* runtime) -> Outcome<void> {
    auto offer = offer_all_around(*runtime, pointer, Books::of_process().reservation_around(pointer));
    KEEL_TRY(offer);
    share::Desk& desk = share::Desk::of_process();
    const auto known = desk.token_for(*offer);
    const auto token = known ? *known : desk.publish(std::move(*offer));
    KEEL_TRY(token);
    handle = {};
    std::memcpy(handle.bytes, &*token, sizeof *token);
    return {};
  });
}

Bridge::Opened open_handle(Bridge::Runtime which, const LegacyHandle& handle, Address& pointer,
                           Bridge::Why& why) {
  bool is_own = false;
  const bool opened = succeeds(which, why, [&](share::Runtime* runtime) -> Outcome<void> {
    const auto token =
        share::parse_token({reinterpret_cast<const char*>(handle.bytes), sizeof(share::Token)});
    KEEL_TRY(token);
    if (token->family != static_cast<unsigned>(runtime->family())) {
      return share::refuse(share::Fault::bad_message, "it is for the other vendor's runtime");
    }
    is_own = share::Desk::of_process().look_up(*token).has_value();
    if (is_own) return {};
    return Books::of_process().open(*runtime, *token).map([&](Address start) { pointer = start; });
  });
  return is_own ? Bridge::Opened::own_handle : opened ? Bridge::Opened::yes : Bridge::Opened::no;
}

constexpr Bridge bridge{
    export_mapping, open_handle, [](Address pointer) { return Books::of_process().close(pointer); },
    [](Address pointer, std::size_t size) { share::Desk::of_process().give_up(pointer, size); },
    [](Address start, std::size_t size) { Books::of_process().note_reservation({start, start + size}); }};

}  // namespace
}  // namespace keel::guard

extern "C" const keel::guard::Bridge* gpukeel_bridge_1() { return &keel::guard::bridge; }
