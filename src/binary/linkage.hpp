// What a program or library asks of the dynamic loader.
#pragma once

#include "base/major_minor.hpp"
#include "binary/elf.hpp"

namespace keel::binary {

inline bool is_hip_runtime(std::string_view name) { return name.starts_with("libamdhip64"); }

struct Linkage {
  std::uint16_t machine = 0;
  bool is_program = false;
  bool no_default_folders = false;
  bool wants_executable_stack = false;
  bool is_python_module = false;  // Looked for only where there is GPU code.
  std::string soname;
  std::optional<std::string> rpath, runpath;
  std::vector<std::string> needed;
  // For HIP's runtime, the oldest release that exports what it does.
  std::optional<MajorMinor> hip_at_least;
};

// In two steps, as the entries lie near the end of a file and their texts near its start.
struct DynamicTable {
  std::vector<Elf64_Phdr> segments;
  std::vector<Elf64_Dyn> entries;
};
Result<DynamicTable> read_dynamic_table(const Elf& elf);
Result<Linkage> read_linkage(const Elf& elf, const DynamicTable& table, bool has_gpu_code);

// Of the symbol versions that it defines or needs, the highest number after `prefix`: 30 for "GLIBCXX_3.4.".
Result<std::optional<std::uint64_t>> newest_symbol_version(const Elf& elf, std::string_view prefix);

}  // namespace keel::binary
