#include "cli/watching.hpp"

namespace keel::cli {

Option keep_awake_option() {
  return {"--keep-awake", Option::Takes::nothing, "",
          "Read idle GPUs too, and keep NVML open; no GPU can then sleep"};
}

Result<std::unique_ptr<watch::Watch>> open_watch(const Invocation& call, bool steady_views) {
  const auto deadline = call.deadline();
  KEEL_TRY(deadline);
  const auto host = call.open_host();
  KEEL_TRY(host);
  Invocation same;
  same.options = call.options;
  auto lending =
      std::make_shared<host::LendingHost>(*host, [same] { return same.open_host().value_or(nullptr); });
  auto watch = std::make_unique<watch::Watch>(
      std::move(lending), *deadline,
      watch::Watch::Manner{call.has("--keep-awake"), steady_views, call.has("--once")});
  if (!call.has("--gpu")) return watch;
  const auto chosen = call.chosen_gpus(watch->machine());
  KEEL_TRY(chosen);
  watch->choose(*chosen);
  return watch;
}

}  // namespace keel::cli
