// The guard as LD_AUDIT has it: the loader shows it each library before anything is bound to that library.
// It defines none of the hooks for bindings and calls, so the loader keeps its fast paths.
#include <utility>

#include "guard/hooks.hpp"
#include "guard/thread_storage.hpp"

namespace keel::guard {
namespace {

struct Target {
  const char* name;
  Role role;
  bool only_for_bridge;
};

// In the order of hooks_of().
constexpr Target targets[] = {
    {"hipIpcGetMemHandle", Role::hip, false},   {"hipIpcOpenMemHandle", Role::hip, false},
    {"hipIpcCloseMemHandle", Role::hip, true},  {"hipMemUnmap", Role::hip, true},
    {"hipMemAddressReserve", Role::hip, true},  {"hsa_amd_ipc_memory_create", Role::rocr, false},
    {"cuIpcGetMemHandle", Role::cuda, false},   {"cuIpcOpenMemHandle_v2", Role::cuda, false},
    {"cuIpcOpenMemHandle", Role::cuda, false},  {"cuIpcCloseMemHandle", Role::cuda, true},
    {"cuMemUnmap", Role::cuda, true},           {"cuMemCreate", Role::cuda, true},
    {"cuGetProcAddress_v2", Role::cuda, false}, {"cuGetProcAddress", Role::cuda, false},
};
constexpr int target_count = sizeof targets / sizeof *targets;

Process process;
Address originals[Process::most_runtimes][target_count];

Hooked hooked_at(int place, int target, void* caller) {
  return {process,
          targets[target].role,
          process.runtimes[place],
          originals[place][target],
          {targets[target].name, address_of(caller)},
          settings.bridge};
}

// CUDA's runtime and NCCL get the driver's functions from here, and it does not read the symbols.
template <class... Rest>
int find_cuda_function(const Hooked& hooked, const char* name, Address* function, int version, Rest... rest) {
  const int status =
      at_address<int (*)(const char*, Address*, int, Rest...)>(hooked.real)(name, function, version, rest...);
  if (status != 0 || name == nullptr || function == nullptr || *function == 0) return status;
  // It gives the exported function, of whichever form the version asks for.
  const auto place = &hooked.runtime - process.runtimes;
  for (int target = 0; target < target_count; ++target) {
    if (originals[place][target] == *function) *function = hooked.runtime.function(targets[target].name);
  }
  return status;
}

template <auto Body>
struct Hook;

template <class... Args, int (*Body)(const Hooked&, Args...)>
struct Hook<Body> {
  template <int Place, int Number>
  static int entry(Args... arguments) {
    return Body(hooked_at(Place, Number, __builtin_return_address(0)), arguments...);
  }
};

template <int Place, auto... Bodies, int... Numbers>
Address pick_hook(int target, std::integer_sequence<int, Numbers...> /*numbers*/) {
  Address found = 0;
  ((found = Numbers == target ? address_of(&Hook<Bodies>::template entry<Place, Numbers>) : found), ...);
  return found;
}

template <int Place>
Address hooks_of(int target) {
  return pick_hook<Place, export_handle, open_handle, close_handle, unmap, reserve, export_rocr_handle,
                   export_handle, open_handle, open_handle, close_handle, unmap, create_shareable,
                   find_cuda_function<std::uint64_t, void*>, find_cuda_function<std::uint64_t>>(
      target, std::make_integer_sequence<int, target_count>());
}

// Each copy of a runtime has entries of its own, which is how a hook knows whose function it stands for.
template <int... Places>
Address hook_for(int place, int target, std::integer_sequence<int, Places...> /*places*/) {
  Address found = 0;
  ((found = Places == place ? hooks_of<Places>(target) : found), ...);
  return found;
}

bool hook_runtime(int place) {
  const Image& runtime = process.runtimes[place];
  bool all_hooked = true;
  for (int target = 0; target < target_count; ++target) {
    const Target& one = targets[target];
    const bool is_wanted = one.role == process.roles[place] && (settings.bridge || !one.only_for_bridge);
    originals[place][target] = is_wanted ? runtime.function(one.name) : 0;
    if (originals[place][target] == 0) continue;
    all_hooked &= runtime.redirect(
        one.name, hook_for(place, target, std::make_integer_sequence<int, Process::most_runtimes>()));
  }
  return all_hooked;
}

Image image_of(const link_map& library) { return {library.l_addr, library.l_ld, library.l_name}; }

}  // namespace
}  // namespace keel::guard

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved.
unsigned la_version(unsigned version) { return version; }

void la_activity(uintptr_t* /*cookie*/, unsigned event) {
  if (event == LA_ACT_CONSISTENT) keel::guard::end_start_up();
}

unsigned la_objopen(link_map* library, Lmid_t space, uintptr_t* /*cookie*/) {
  using namespace keel::guard;
  if (space == LM_ID_BASE) make_room_for(image_of(*library));
  const int place = process.add(image_of(*library));
  if (place == Process::no_room || (place >= 0 && !hook_runtime(place))) {
    tell_of_unguarded(image_of(*library));
  }
  return 0;
}

// The cookie is the library's link map, as we have not changed it.
unsigned la_objclose(uintptr_t* cookie) {
  using namespace keel::guard;
  process.remove(image_of(*at_address<const link_map*>(*cookie)));
  return 0;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
