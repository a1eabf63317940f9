#include "binary/linkage.hpp"

#include <algorithm>

namespace keel::binary {
namespace {

constexpr std::uint64_t most_dynamic_entries = 4096, longest_search_path = 65535;

Result<Bytes> dynamic_texts(const Elf& elf, const DynamicTable& table) {
  const auto entry = std::ranges::find(table.entries, DT_STRTAB, &Elf64_Dyn::d_tag);
  if (entry == table.entries.end()) return Bytes();
  for (const Elf64_Phdr& segment : table.segments) {
    const std::uint64_t within = entry->d_un.d_ptr - segment.p_vaddr;
    if (segment.p_type == PT_LOAD && within < segment.p_filesz) {
      return elf.file().from(segment.p_offset + within);
    }
  }
  return fail("its table for the dynamic loader is damaged");
}

Result<std::string> all_dynamic_texts(const Bytes& texts, const DynamicTable& table) {
  const auto size = std::ranges::find(table.entries, DT_STRSZ, &Elf64_Dyn::d_tag);
  return texts.head(size == table.entries.end() ? 0 : std::min(size->d_un.d_val, std::uint64_t{4} << 20U));
}

// No text in the runtime states its version, and a wheel's copy has none in its name. But symbols have
// versions, and where two releases share the newest of those, the later one has more functions.
std::optional<MajorMinor> hip_release_in(std::string_view texts, std::string_view soname) {
  const std::size_t suffix = soname.find(".so.");
  auto newest =
      suffix == std::string_view::npos ? std::nullopt : MajorMinor::parse(soname.substr(suffix + 4));
  for (const std::string_view text : split(texts, '\0')) {
    if (text.starts_with("hip_")) newest = std::max(newest, MajorMinor::parse(text.substr(4)));
    if (text == "hipDrvGraphAddMemcpyNode") newest = std::max(newest, std::optional(MajorMinor{6, 1}));
    if (text == "hipGraphExecNodeSetParams") newest = std::max(newest, std::optional(MajorMinor{6, 3}));
  }
  return newest == MajorMinor{6, 5} ? MajorMinor{7, 0} : newest;  // 6.5 was released as 7.0.
}

}  // namespace

Result<DynamicTable> read_dynamic_table(const Elf& elf) {
  auto segments = elf.segments();
  KEEL_TRY(segments);
  DynamicTable table{std::move(*segments), {}};
  const auto dynamic = std::ranges::find(table.segments, Elf64_Word{PT_DYNAMIC}, &Elf64_Phdr::p_type);
  if (dynamic == table.segments.end() || dynamic->p_filesz == 0) return table;
  auto entries = read_records<Elf64_Dyn>(
      elf.file(), dynamic->p_offset, std::min(dynamic->p_filesz / sizeof(Elf64_Dyn), most_dynamic_entries),
      "its table for the dynamic loader");
  KEEL_TRY(entries);
  table.entries.assign(entries->begin(), std::ranges::find(*entries, DT_NULL, &Elf64_Dyn::d_tag));
  return table;
}

Result<Linkage> read_linkage(const Elf& elf, const DynamicTable& table, bool has_gpu_code) {
  const auto texts = dynamic_texts(elf, table);
  KEEL_TRY(texts);
  Linkage linkage;
  linkage.machine = elf.header().e_machine;
  linkage.is_program = elf.header().e_type == ET_EXEC;
  const auto stack = std::ranges::find(table.segments, Elf64_Word{PT_GNU_STACK}, &Elf64_Phdr::p_type);
  linkage.wants_executable_stack = stack != table.segments.end() && (stack->p_flags & PF_X) != 0;
  for (const auto& [tag, value] : table.entries) {
    if (tag == DT_FLAGS_1) {
      linkage.no_default_folders = (value.d_val & DF_1_NODEFLIB) != 0;
      linkage.is_program |= (value.d_val & DF_1_PIE) != 0;
    }
    if (tag != DT_NEEDED && tag != DT_SONAME && tag != DT_RPATH && tag != DT_RUNPATH) continue;
    const bool is_name = tag == DT_NEEDED || tag == DT_SONAME;
    auto text = texts->text_at(value.d_val, is_name ? 4095 : longest_search_path, "a library's name");
    KEEL_TRY(text);
    if (tag == DT_NEEDED) linkage.needed.push_back(*text);
    if (tag == DT_SONAME) linkage.soname = *text;
    if (!is_name) (tag == DT_RPATH ? linkage.rpath : linkage.runpath) = std::move(*text);
  }
  const bool is_runtime = is_hip_runtime(linkage.soname);
  const bool may_be_module = has_gpu_code && !linkage.is_program && !linkage.soname.starts_with("lib");
  if (!is_runtime && !may_be_module) return linkage;
  const auto all = all_dynamic_texts(*texts, table);
  KEEL_TRY(all);
  linkage.is_python_module = contains(*all, "PyInit_");
  if (is_runtime) linkage.hip_at_least = hip_release_in(*all, linkage.soname);
  return linkage;
}

Result<std::optional<std::uint64_t>> newest_symbol_version(const Elf& elf, std::string_view prefix) {
  const auto table = read_dynamic_table(elf);
  KEEL_TRY(table);
  const auto all = dynamic_texts(elf, *table).and_then([&](const Bytes& texts) {
    return all_dynamic_texts(texts, *table);
  });
  KEEL_TRY(all);
  std::optional<std::uint64_t> newest;
  for (const std::string_view text : split(*all, '\0')) {
    if (text.starts_with(prefix)) newest = std::max(newest, parse_unsigned(text.substr(prefix.size())));
  }
  return newest;
}

}  // namespace keel::binary
