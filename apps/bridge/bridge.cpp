// Legacy handles that carry a token, with the rules of the runtime's own.
#include "guard/bridge.hpp"

#include <algorithm>
#include <cstring>
#include <list>

#include "share/desk.hpp"
#include "share/import.hpp"

namespace keel::guard {
namespace {

using share::Address;
using share::LegacyHandle;
using share::Outcome;

// A handle that is opened again on one device gives the same address, until it has been closed as often.
class Openings {
 public:
  static Openings& of_process() {
    static auto* const all = new Openings;  // The runtime may have ended before a destructor could run.
    return *all;
  }

  Outcome<Address> open(share::Runtime& runtime, const share::Token& token) {
    const int device = runtime.current_device();
    if (device < 0) return share::refuse(share::Fault::no_runtime, "the thread has no current device");
    const std::lock_guard lock(mutex_);
    auto known = std::ranges::find_if(
        all_, [&](const Opening& one) { return one.token == token && one.device == device; });
    if (known == all_.end()) {
      auto import = share::Import::open(runtime, token, device, share::usual_patience);
      KEEL_TRY(import);
      known = all_.insert(all_.end(), {token, device, 0, std::move(*import)});
    }
    ++known->count;
    return known->import->view().pointer;
  }

  bool close(Address pointer) {
    std::list<Opening> ended;  // Unmapped after the lock, as that waits for the device.
    const std::lock_guard lock(mutex_);
    const auto known =
        std::ranges::find_if(all_, [&](const Opening& one) { return one.import->view().pointer == pointer; });
    if (known == all_.end()) return false;
    if (--known->count == 0) ended.splice(ended.end(), all_, known);
    return true;
  }

 private:
  struct Opening {
    share::Token token;
    int device;
    std::size_t count;
    std::unique_ptr<share::Import> import;
  };

  std::mutex mutex_;
  std::list<Opening> all_;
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
    auto offer = offer_all_from(*runtime, pointer);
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
    return Openings::of_process().open(*runtime, *token).map([&](Address start) { pointer = start; });
  });
  return is_own ? Bridge::Opened::own_handle : opened ? Bridge::Opened::yes : Bridge::Opened::no;
}

constexpr Bridge bridge{
    export_mapping, open_handle, [](Address pointer) { return Openings::of_process().close(pointer); },
    [](Address pointer, std::size_t size) { share::Desk::of_process().give_up(pointer, size); }};

}  // namespace
}  // namespace keel::guard

extern "C" const keel::guard::Bridge* gpukeel_bridge_1() { return &keel::guard::bridge; }
