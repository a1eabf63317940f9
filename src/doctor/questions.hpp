// What several rules ask of the facts.
#pragma once

#include "catalog/release.hpp"
#include "doctor/facts.hpp"

namespace keel::doctor {

using Gpus = std::vector<const Gpu*>;

// Whether all that is known points to this vendor, and nothing to the other.
bool is_only(const Facts& facts, gpu::Vendor vendor);
// On a machine: whether anyone would compute on its GPUs of this vendor.
bool is_in_use(const Facts& facts, gpu::Vendor vendor);
// Whose stack these lines are about.
gpu::Vendor vendor_behind(const Facts& facts, const Seen& lines);
bool is_on_wsl(const Facts& facts);

// The kernel driver that compute needs has it. On WSL that is Windows' own.
bool is_driven(const Facts& facts, const Gpu& gpu);
// On a machine, the GPUs that should have a driver and have none.
Gpus unbound_gpus(const Facts& facts);
// Those that a runtime could have, if nothing hid them.
Gpus usable_gpus(const Facts& facts);
bool has_too_few_gpus(const Facts& facts);
// The AMD GPUs that a program would be shown: the cards, or else the built-in ones.
Gpus working_gpus(const Facts& facts);

// What HSA_OVERRIDE_GFX_VERSION is for this GPU.
Seen overrides_for(const Facts& facts, const Gpu& gpu);
// The target that a runtime takes it for.
std::string target_seen(const Facts& facts, const Gpu& gpu);

// The failures that mean: the program finds no GPU.
Seen finds_no_gpu(const Facts& facts);
// What `check` gave this cause for.
Seen checked_for(const Facts& facts, std::string_view cause);
// Whether it found that nothing will run, or the user shows a failure too.
bool check_is_fatal(const Facts& facts, const Seen& checked);
Seen mentioning(const Seen& seen, std::string_view phrases);
std::vector<catalog::Release> rocm_releases(const Facts& facts);
// The GPUs whose memory no process holds.
Gpus leaking_gpus(const Facts& facts);

// "GPU 0 (Instinct MI100) and GPU 2 (Instinct MI100)", "GPUs 0, 1, 2 and 5"
std::string names_of(const Gpus& gpus);
std::string capitalized(std::string text);
// The n-th word of a sighting's value, from 0.
std::string_view word_of(const Sighting& sighting, std::size_t n);

}  // namespace keel::doctor
