#include "guard/thread_storage.hpp"

#include <fcntl.h>

namespace keel::guard {
namespace {

constexpr const char* tunable = "glibc.rtld.optional_static_tls=";
// glibc reads each entry of this name. Its zeros tell ours from the user's.
constexpr char our_entry[] = "GLIBC_TUNABLES=glibc.rtld.optional_static_tls=0x000000000000";
constexpr char after_use[] = "GPUKEEL_GUARD_RESTARTED=1";
constexpr Address usual_room = 512;
// What fits anyway: of the libraries that ask for static storage, and of all, whose variables the program may
// use.
constexpr Address spare_for_static = 512, spare_for_all = 1400;

struct StartUp {
  char** words = nullptr;
  char** variables = nullptr;
  Address users_room = usual_room, given_room = 0;
  Address static_need = 0, whole_need = 0;
} start_up;

Address number_at(const char* text) {
  const char* digits = after(text, "0x");
  const Address radix = digits != nullptr ? 16 : 10;
  Address number = 0;
  for (text = digits != nullptr ? digits : text; *text != '\0' && *text != ':'; ++text) {
    number = number * radix + static_cast<Address>(*text <= '9' ? *text - '0' : (*text | 0x20) - 'a' + 10);
  }
  return number;
}

__attribute__((constructor)) void read_start_up(int /*count*/, char** words, char** variables) {
  start_up.words = words;
  start_up.variables = variables;
  for (; variables != nullptr && *variables != nullptr; ++variables) {
    for (const char* rest = after(*variables, "GLIBC_TUNABLES="); rest != nullptr && *rest != '\0'; ++rest) {
      const char* value = after(rest, tunable);
      if (value == nullptr) continue;
      if (after(value, "0x0000") == nullptr) {
        start_up.users_room = number_at(value);
        continue;
      }
      start_up.given_room = number_at(value);
      __builtin_memcpy(*variables, after_use, sizeof after_use);  // Children are not to inherit it.
      break;
    }
  }
}

bool is_elf(const char* path) {
  char start[SELFMAG + 1] = {};
  const auto file = static_cast<Address>(
      system_call(SYS_openat, static_cast<Address>(AT_FDCWD), address_of(path), O_RDONLY | O_CLOEXEC));
  system_call(SYS_read, file, address_of(start), SELFMAG);
  system_call(SYS_close, file);
  return equals(start, ELFMAG);
}

void start_over(Address room) {
  std::size_t count = 0;
  while (start_up.variables[count] != nullptr) ++count;
  const char* path = nullptr;
  for (const auto* one = reinterpret_cast<const ElfW(auxv_t)*>(start_up.variables + count + 1);
       one->a_type != AT_NULL; ++one) {
    if (one->a_type == AT_BASE && one->a_un.a_val == 0) {
      return;  // The loader was run by name, and has eaten its arguments.
    }
    if (one->a_type == AT_EXECFN) path = at_address<const char*>(one->a_un.a_val);
  }
  // A script's arguments already begin with its interpreter.
  if (path == nullptr || !is_elf(path)) path = "/proc/self/exe";

  char entry[sizeof our_entry];
  __builtin_memcpy(entry, our_entry, sizeof entry);
  for (char* digit = entry + sizeof entry - 2; room != 0; room /= 16) {
    *digit-- = "0123456789abcdef"[room % 16];
  }
  auto** const variables = static_cast<char**>(__builtin_alloca((count + 2) * sizeof(char*)));
  char** next = variables;
  for (char** one = start_up.variables; *one != nullptr; ++one) {
    if (!equals(*one, after_use)) *next++ = *one;
  }
  next[0] = entry;
  next[1] = nullptr;
  system_call(SYS_execve, address_of(path), address_of(start_up.words), address_of(variables));
}

}  // namespace

void make_room_for(const Image& library) {
  // The program's own storage has been counted.
  const ElfW(Phdr)* storage =
      start_up.variables == nullptr || *library.path == '\0' ? nullptr : library.segment(PT_TLS);
  if (storage == nullptr) return;
  const Address size = storage->p_memsz + storage->p_align;
  start_up.whole_need += size;
  if (library.needs_static_storage()) start_up.static_need += size;
  const Address added =
      start_up.given_room > start_up.users_room ? start_up.given_room - start_up.users_room : 0;
  const bool fits =
      start_up.static_need <= added + spare_for_static && start_up.whole_need <= added + spare_for_all;
  const Address room = start_up.users_room + start_up.whole_need;
  if (!fits && room >> 32U == 0) start_over(room);
}

void end_start_up() { start_up.variables = nullptr; }

}  // namespace keel::guard
