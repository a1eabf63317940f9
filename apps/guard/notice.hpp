// What the guard says, on standard error. Each kind of notice is given once in a process.
#pragma once

#include "guard/process.hpp"

namespace keel::guard {

// From GPUKEEL_GUARD: "refuse" or "bridge", and perhaps ",json".
struct Settings {
  bool bridge = false, json = false;
};
inline constinit Settings settings;

struct Call {
  const char* function;
  Address caller;
};

// `why_no_bridge` is empty if the bridge was not asked for.
void tell_of_refusal(const Process& process, Role role, const Call& call, Address pointer,
                     const char* why_no_bridge = "");
void tell_of_unopened(const Process& process, const Call& call, const char* why);
void tell_of_unguarded(const Image& runtime);

}  // namespace keel::guard
