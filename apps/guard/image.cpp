#include "guard/image.hpp"

#include <sys/mman.h>

namespace keel::guard {
namespace {

// The first symbol that passes `test`, of those in the chain for `name`.
template <class Test>
std::uint32_t search_gnu_hash(const std::uint32_t* table, const char* name, Test test) {
  std::uint32_t hash = 5381;
  for (; *name != '\0'; ++name) hash = hash * 33 + static_cast<unsigned char>(*name);
  const std::uint32_t bucket_count = table[0], first_hashed = table[1], filter_words = table[2];
  const std::uint32_t* buckets = table + 4 + std::size_t{filter_words} * 2;
  for (std::uint32_t index = bucket_count == 0 ? 0 : buckets[hash % bucket_count]; index != 0; ++index) {
    if (test(index)) return index;
    if ((buckets[bucket_count + index - first_hashed] & 1U) != 0) break;
  }
  return 0;
}

bool begins_with_stem(const char* name, const char* stem) {
  const char* rest = after(name, stem);
  return rest != nullptr && (*rest == '-' || after(rest, ".so") != nullptr);
}

int protection_of(const ElfW(Phdr) & segment) {
  return PROT_READ | ((segment.p_flags & PF_W) != 0 ? PROT_WRITE : 0) |
         ((segment.p_flags & PF_X) != 0 ? PROT_EXEC : 0);
}

// A start that is not a page's is refused, which tells the size of the pages.
bool protect(Address address, int protection) {
  for (Address page = 4U << 10U; page <= 64U << 10U; page *= 4) {
    if (system_call(SYS_mprotect, address / page * page, page, static_cast<Address>(protection)) == 0) {
      return true;
    }
  }
  return false;
}

}  // namespace

const ElfW(Dyn) * Image::entry(ElfW(Sxword) tag) const {
  for (const ElfW(Dyn)* one = dynamic; one != nullptr && one->d_tag != DT_NULL; ++one) {
    if (one->d_tag == tag) return one;
  }
  return nullptr;
}

// The loader has added the base where it could write to the entry.
Address Image::table(ElfW(Sxword) tag) const {
  const ElfW(Dyn)* found = entry(tag);
  return found == nullptr ? 0 : found->d_un.d_ptr + (found->d_un.d_ptr < base ? base : 0);
}

bool Image::is_called(const char* stem) const {
  if (begins_with_stem(file_name(path), stem)) return true;
  const ElfW(Dyn)* soname = entry(DT_SONAME);
  return soname != nullptr &&
         begins_with_stem(at_address<const char*>(table(DT_STRTAB) + soname->d_un.d_val), stem);
}

ElfW(Sym) * Image::symbol(const char* name) const {
  auto* const symbols = at_address<ElfW(Sym)*>(table(DT_SYMTAB));
  const auto* const names = at_address<const char*>(table(DT_STRTAB));
  const auto is_it = [&](std::uint32_t index) {
    const ElfW(Sym)& one = symbols[index];
    return one.st_shndx != SHN_UNDEF && ELF64_ST_TYPE(one.st_info) == STT_FUNC &&
           equals(names + one.st_name, name);
  };
  if (const Address hashed = table(DT_GNU_HASH)) {
    const std::uint32_t index = search_gnu_hash(at_address<const std::uint32_t*>(hashed), name, is_it);
    return index == 0 ? nullptr : symbols + index;
  }
  const auto* const old_table = at_address<const std::uint32_t*>(table(DT_HASH));
  for (std::uint32_t index = 1; old_table != nullptr && index < old_table[1]; ++index) {
    if (is_it(index)) return symbols + index;
  }
  return nullptr;
}

Address Image::function(const char* name) const {
  const ElfW(Sym)* found = symbol(name);
  return found == nullptr ? 0 : base + found->st_value;
}

const ElfW(Phdr) * Image::segment(ElfW(Word) type, Address address) const {
  // A library that was linked for a fixed address does not have its header at its base.
  const bool may_be_at_base = base != 0 && address_of(dynamic) - base < Address{1} << 36U &&
                              system_call(SYS_madvise, base, 1, MADV_NORMAL) == 0;
  if (!may_be_at_base || after(at_address<const char*>(base), ELFMAG) == nullptr) return nullptr;
  const auto* header = at_address<const ElfW(Ehdr)*>(base);
  const auto* all = at_address<const ElfW(Phdr)*>(base + header->e_phoff);
  for (const ElfW(Phdr)* one = all; one != all + header->e_phnum; ++one) {
    if (one->p_type == type && (address == 0 || address - base - one->p_vaddr < one->p_memsz)) return one;
  }
  return nullptr;
}

bool Image::needs_static_storage() const {
  const ElfW(Dyn)* flags = entry(DT_FLAGS);
  return flags != nullptr && (flags->d_un.d_val & DF_STATIC_TLS) != 0;
}

bool Image::redirect(const char* name, Address hook) const {
  ElfW(Sym)* found = symbol(name);
  const Address place = found == nullptr ? 0 : address_of(&found->st_value);
  const ElfW(Phdr)* around = place == 0 ? nullptr : segment(PT_LOAD, place);
  // A page with code stays executable throughout: SELinux might not let it become so again.
  if (around == nullptr || !protect(place, protection_of(*around) | PROT_WRITE)) return false;
  found->st_value = hook - base;
  protect(place, protection_of(*around));
  return true;
}

}  // namespace keel::guard
