// Memory between processes.
#include <cmath>

#include "capi/boundary.hpp"
#include "share/desk.hpp"
#include "share/import.hpp"

struct gpukeel_share {
  keel::share::Token token;
  keel::share::View view;
  bool is_owner = false;
  std::unique_ptr<keel::share::Import> import;  // None for a token of this very process.
};

namespace keel::capi {
namespace {

static_assert(sizeof(gpukeel_token) == sizeof(share::Token));
static_assert(GPUKEEL_MEMORY_IS_HOST == static_cast<int>(share::Kind::host));
static_assert(GPUKEEL_CUDA == static_cast<int>(share::Family::cuda));

gpukeel_status status_for(share::Fault fault) {
  using enum share::Fault;
  switch (fault) {
    case bad_argument: return GPUKEEL_BAD_ARGUMENT;
    case bad_message: return GPUKEEL_BAD_INPUT;
    case no_such_gpu: return GPUKEEL_NO_SUCH_GPU;
    case not_shareable: return GPUKEEL_NOT_SHAREABLE;
    case withdrawn: return GPUKEEL_WITHDRAWN;
    case no_answer: return GPUKEEL_NO_ANSWER;
    case other_user: return GPUKEEL_OTHER_USER;
    case no_runtime: return GPUKEEL_NO_RUNTIME;
    case call_failed: break;
  }
  return GPUKEEL_CALL_FAILED;
}

template <class Body>
gpukeel_status sharing(Body body) {
  return guarded([&] {
    const share::Outcome<void> done = body();
    return done ? GPUKEEL_OK : refuse(status_for(done.error().fault), done.error().message);
  });
}

share::Outcome<share::Runtime*> runtime_numbered(gpukeel_runtime runtime) {
  if (runtime != GPUKEEL_HIP && runtime != GPUKEEL_CUDA) {
    return share::refuse(share::Fault::bad_argument, "there is no such runtime");
  }
  return share::Runtime::find(static_cast<share::Family>(runtime));
}

share::Outcome<share::Patience> patience_of(double seconds) {
  constexpr double year = 365 * 86400.0;
  if (std::isnan(seconds) || seconds < 0) {
    return share::refuse(share::Fault::bad_argument, "the time limit is negative");
  }
  return seconds == 0
             ? share::usual_patience
             : std::chrono::ceil<share::Patience>(std::chrono::duration<double>(std::min(seconds, year)));
}

void* as_pointer(share::Address address) {
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
}

bool is_memory_struct(const gpukeel_memory* out) { return out != nullptr && out->size >= sizeof *out; }

void describe(const share::View& view, gpukeel_memory& out) {
  const share::Block& block = view.exposed;
  out = {out.size,     static_cast<gpukeel_memory_kind>(block.kind),
         block.device, as_pointer(view.pointer),
         view.size,    as_pointer(block.start),
         block.size,   view.pointer - block.start};
}

}  // namespace
}  // namespace keel::capi

gpukeel_status gpukeel_classify(gpukeel_runtime runtime, const void* pointer, gpukeel_memory* out) {
  using namespace keel;
  if (!capi::is_memory_struct(out)) {
    return capi::refuse(GPUKEEL_BAD_ARGUMENT, "out is NULL, or its size is not set");
  }
  capi::describe({}, *out);
  return capi::sharing([&] {
    return capi::runtime_numbered(runtime).map([&](share::Runtime* found) {
      const auto address = reinterpret_cast<share::Address>(pointer);
      share::Block block;
      if (pointer != nullptr) found->aside([&] { block = found->classify(address); });
      if (block.kind != share::Kind::unknown) capi::describe({block, address, block.end() - address}, *out);
    });
  });
}

gpukeel_status gpukeel_share_export(gpukeel_runtime runtime, void* pointer, size_t bytes,
                                    gpukeel_token* token, gpukeel_share** out) {
  using namespace keel;
  if (out != nullptr) *out = nullptr;
  if (token != nullptr) *token = {};
  if (pointer == nullptr || token == nullptr || out == nullptr) {
    return capi::refuse(GPUKEEL_BAD_ARGUMENT, "pointer, token or out is NULL");
  }
  return capi::sharing([&]() -> share::Outcome<void> {
    const auto found = capi::runtime_numbered(runtime);
    KEEL_TRY(found);
    auto offer = offer_range(**found, reinterpret_cast<share::Address>(pointer), bytes);
    KEEL_TRY(offer);
    auto made = std::make_unique<gpukeel_share>(gpukeel_share{{}, offer->view(), true, nullptr});
    const auto published = share::Desk::of_process().publish(std::move(*offer));
    KEEL_TRY(published);
    made->token = *published;
    std::memcpy(token, &made->token, sizeof *token);
    *out = made.release();
    return {};
  });
}

gpukeel_status gpukeel_share_import(const gpukeel_token* token, int device, double seconds,
                                    gpukeel_share** out) {
  using namespace keel;
  if (out != nullptr) *out = nullptr;
  if (token == nullptr || out == nullptr || device < GPUKEEL_OWNERS_GPU) {
    return capi::refuse(GPUKEEL_BAD_ARGUMENT, "token or out is NULL, or there is no such device");
  }
  return capi::sharing([&]() -> share::Outcome<void> {
    const auto patience = capi::patience_of(seconds);
    KEEL_TRY(patience);
    const auto parsed =
        share::parse_token({reinterpret_cast<const char*>(token->bytes), sizeof token->bytes});
    KEEL_TRY(parsed);
    const auto found = share::Runtime::find(static_cast<share::Family>(parsed->family));
    KEEL_TRY(found);
    auto made = std::make_unique<gpukeel_share>(gpukeel_share{*parsed, {}, false, nullptr});
    if (const auto own = share::Desk::of_process().look_up(*parsed)) {
      KEEL_TRY(*own);
      made->view = **own;
      if (const int home = made->view.exposed.device; device != GPUKEEL_OWNERS_GPU && device != home) {
        return share::refuse(share::Fault::bad_argument,
                             "the memory is this process's own, on device {}; give device {} access to it "
                             "with the runtime's own calls",
                             home, device);
      }
    } else {
      auto import = share::Import::open(
          **found, *parsed, device == GPUKEEL_OWNERS_GPU ? std::nullopt : std::optional(device), *patience);
      KEEL_TRY(import);
      made->import = std::move(*import);
      made->view = made->import->view();
    }
    *out = made.release();
    return {};
  });
}

gpukeel_status gpukeel_share_memory(const gpukeel_share* share, gpukeel_memory* out) {
  if (share == nullptr || !keel::capi::is_memory_struct(out)) {
    return keel::capi::refuse(GPUKEEL_BAD_ARGUMENT, "share or out is NULL, or out's size is not set");
  }
  keel::capi::describe(share->view, *out);
  return GPUKEEL_OK;
}

gpukeel_status gpukeel_share_check(const gpukeel_share* share, double seconds) {
  if (share == nullptr) return keel::capi::refuse(GPUKEEL_BAD_ARGUMENT, "share is NULL");
  return keel::capi::sharing([&] {
    return keel::capi::patience_of(seconds).and_then(
        [&](keel::share::Patience patience) { return check_token(share->token, patience); });
  });
}

void gpukeel_share_release(gpukeel_share* share) {
  const std::unique_ptr<gpukeel_share> owned(share);
  keel::capi::guarded([&] {
    if (owned && owned->is_owner) keel::share::Desk::of_process().withdraw(owned->token);
    return GPUKEEL_OK;
  });
}
