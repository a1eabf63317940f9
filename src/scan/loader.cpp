#include "scan/loader.hpp"

#include <algorithm>

#include "base/byte_reader.hpp"
#include "scan/paths.hpp"

namespace keel::scan {
namespace {

constexpr std::size_t most_search_folders = 256;

std::string_view platform_of(std::uint16_t machine) {
  return machine == EM_AARCH64 ? "aarch64" : machine == EM_PPC64 ? "powerpc64le" : "x86_64";
}

bool replace_token(std::string& text, std::string_view name, std::string_view value) {
  bool found = false;
  for (const std::string& token : {formatted("${{{}}}", name), formatted("${}", name)}) {
    for (std::size_t at = 0; (at = text.find(token, at)) != std::string::npos && text.size() < 8192;
         at += value.size()) {
      text.replace(at, token.size(), value);
      found = true;
    }
  }
  return found;
}

bool is_for_another(const host::Files& files, const std::string& path, std::uint16_t machine) {
  const auto start = files.open(path).and_then([](const archive::Bytes& all) { return all.head(20); });
  return start && (!binary::is_elf64(*start) || ByteReader(*start).or_zero(18, 2) != machine);
}

std::size_t common_start(std::string_view a, std::string_view b) {
  return static_cast<std::size_t>(std::ranges::mismatch(a, b).in1 - a.begin());
}

}  // namespace

Loader::Loader(Collector& collector, std::vector<std::string> preloaded)
    : collector_(collector),
      preloaded_(std::move(preloaded)),
      library_path_(collector.variable("LD_LIBRARY_PATH").value_or("")) {
  if (collector.survey.searched_system) {
    cache_bytes_ =
        collector.files.read(collector.files.rooted("/etc/ld.so.cache"), host::largest_file).value_or("");
    cache_ = parse_loader_cache(cache_bytes_);
  }
  for (std::size_t i = 0; i < collector.survey.files.size(); ++i) {
    const File& file = collector.survey.files[i];
    if (file.contents.role != binary::Role::library) continue;
    inputs_by_name_.emplace(file.name(), i);
    inputs_by_name_.emplace(last_component(file.path), i);
  }
}

std::vector<std::string> Loader::folders_in(std::string_view list, const File& file) const {
  const auto found = found_in_.find(static_cast<std::size_t>(&file - collector_.survey.files.data()));
  const std::string origin = found != found_in_.end() ? found->second : folder_of(file.place);
  const std::string_view platform = platform_of(file.contents.linkage->machine);
  std::vector<std::string> folders;
  for (bool more = !list.empty(); more && folders.size() < most_search_folders;) {
    more = contains(list, ":");
    std::string folder(take_until(list, ':'));
    if (folder.empty()) folder = ".";
    replace_token(folder, "PLATFORM", platform);
    const bool relative = replace_token(folder, "ORIGIN", origin);
    if (!relative) folder = collector_.files.rooted(folder);
    // What $LIB means is built into each distribution's loader.
    for (const std::string& lib :
         {formatted("lib/{}-linux-gnu", platform), std::string("lib64"), std::string("lib")}) {
      if (!replace_token(folders.emplace_back(folder), "LIB", lib)) break;
    }
  }
  return folders;
}

std::vector<std::string> Loader::own_folders(const File& file) const {
  const binary::Linkage& linkage = *file.contents.linkage;
  return folders_in(linkage.runpath.value_or(linkage.rpath.value_or("")), file);
}

std::vector<std::string> Loader::default_folders(std::uint16_t machine) const {
  std::vector<std::string> folders;
  for (const std::string& lib :
       {formatted("/lib/{}-linux-gnu", platform_of(machine)), std::string("/lib64"), std::string("/lib")}) {
    for (const char* top : {"", "/usr"}) folders.push_back(collector_.files.rooted(top + lib));
  }
  return folders;
}

// What lies in the same folder, wheel or environment is there to be found, by a start script or by an import
// that comes first.
std::optional<std::size_t> Loader::among_inputs(const std::string& name, const File& asker) const {
  const auto [first, last] = inputs_by_name_.equal_range(name);
  const auto nearest = std::ranges::max_element(first, last, {}, [&](const auto& candidate) {
    return common_start(collector_.survey.files[candidate.second].path, asker.path);
  });
  return nearest == last ? std::nullopt : std::optional(nearest->second);
}

std::optional<std::size_t> Loader::search(const std::string& name, const std::vector<Loaded>& chain,
                                          std::size_t at) {
  const Survey& survey = collector_.survey;
  const std::size_t asker = chain[at].file;
  const binary::Linkage linkage = *survey.files[asker].contents.linkage;  // The list of files will move.
  std::optional<std::size_t> found;
  const auto try_path = [&](const std::string& path, bool by_own_path) {
    if (found) return;
    const bool system = !survey.in_sysroot && is_system_path(path);
    if ((system && !survey.searched_system) || !collector_.files.is_file(path) ||
        is_for_another(collector_.files, path, linkage.machine)) {
      return;
    }
    const bool with_input = survey.in_sysroot || (by_own_path && !system && survey.files[asker].with_input);
    found = collector_.add_file(path, {survey.files[asker].input, Reach::needed, asker, with_input});
    if (!found || survey.files[*found].error) return;
    if (!survey.files[*found].contents.linkage) return found.reset();
    found_in_.try_emplace(*found, folder_of(path));
  };
  const auto try_folders = [&](const std::vector<std::string>& folders, bool by_own_path) {
    for (const std::string& folder : folders) try_path(below(folder, name), by_own_path);
  };

  if (!survey.files[asker].on_disk()) {
    found = among_inputs(name, survey.files[asker]);
    if (!survey.archives_on_system) return found;
  } else if (contains(name, "/")) {
    for (const std::string& path : folders_in(name, survey.files[asker])) try_path(path, true);
    return found;
  }
  // An RPATH serves all below its file, unless the asker has a RUNPATH, which serves the asker alone.
  for (std::optional link = at; link && !linkage.runpath; link = chain[*link].parent) {
    const File& file = survey.files[chain[*link].file];
    if (file.on_disk() && !file.contents.linkage->runpath) try_folders(own_folders(file), true);
  }
  // Ollama puts a back end's own folder first on its runner's path.
  for (const Loaded& loaded : std::span(chain).first(std::min<std::size_t>(2, chain.size()))) {
    const File& file = survey.files[loaded.file];
    if (!file.back_end || !contains(file.place, "/lib/ollama/")) continue;
    try_folders({folder_of(file.place), folder_of(folder_of(file.place))}, true);
    break;
  }
  try_folders(folders_in(library_path_, survey.files[chain.front().file]), false);
  if (linkage.runpath && survey.files[asker].on_disk()) try_folders(own_folders(survey.files[asker]), true);
  if (!found && survey.files[chain.front().file].reach != Reach::named) {
    found = among_inputs(name, survey.files[asker]);
  }
  if (in_site_folder(survey.files[asker].place)) try_folders(preloaded_, true);
  if (survey.searched_system && !linkage.no_default_folders) {
    for (const CachedLibrary& cached : cache_) {
      if (cached.name == name) try_path(collector_.files.rooted(cached.path), false);
    }
    try_folders(default_folders(linkage.machine), false);
  }
  return found ? found : among_inputs(name, survey.files[asker]);
}

void Loader::add_preloads(std::size_t program) {
  std::string list = collector_.variable("LD_PRELOAD").value_or("");
  std::ranges::replace(list, ' ', ':');
  for (const std::string_view name : split(list, ':')) {
    const auto found = search(std::string(name), {{program, std::nullopt}}, 0);
    if (!found) continue;  // The loader only warns.
    File& file = collector_.survey.files[program];
    file.contents.linkage->needed.emplace(file.contents.linkage->needed.begin(), name);
    file.needs.insert(file.needs.begin(), found);
  }
}

void Loader::follow(std::size_t root, std::optional<std::size_t> opener) {
  std::vector<File>& files = collector_.survey.files;
  if (!files[root].contents.linkage || !followed_.insert(root).second) return;
  if (files[root].reach == Reach::named && files[root].contents.role == binary::Role::program) {
    add_preloads(root);
  }
  std::vector<Loaded> chain;
  std::map<std::string, std::size_t, std::less<>>
      loaded;  // A name that is loaded already is not searched for.
  if (opener) {
    chain.push_back({*opener, std::nullopt});
    for (const std::size_t file : closure_of(collector_.survey, {*opener})) {
      loaded.emplace(files[file].name(), file);
    }
  }
  chain.push_back({root, opener ? std::optional<std::size_t>(0) : std::nullopt});
  loaded.emplace(files[root].name(), root);
  std::set<std::size_t> in_chain{root};
  for (std::size_t at = chain.size() - 1; at < chain.size(); ++at) {
    const std::size_t asker = chain[at].file;
    for (std::size_t i = 0; i < files[asker].needs.size(); ++i) {
      const std::string name = files[asker].contents.linkage->needed[i];
      std::optional<std::size_t> found = files[asker].needs[i];
      if (!found) found = loaded.contains(name) ? loaded[name] : search(name, chain, at);
      if (!found) continue;
      files[asker].needs[i] = found;
      loaded.emplace(name, *found);
      loaded.emplace(files[*found].name(), *found);
      if (files[*found].contents.linkage && in_chain.insert(*found).second) chain.push_back({*found, at});
    }
  }
  followed_.insert(in_chain.begin(), in_chain.end());
}

std::optional<std::string> Loader::find_installed(std::string_view stem) const {
  const host::Files& files = collector_.files;
  const std::string start = formatted("{}.so", stem);
  const auto in_folder = [&](const std::string& folder) -> std::optional<std::string> {
    for (const host::Entry& entry : files.entries(folder)) {
      if (entry.name.starts_with(start) && files.is_file(below(folder, entry.name))) {
        return below(folder, entry.name);
      }
    }
    return std::nullopt;
  };
  for (const std::string_view folder : split(library_path_, ':')) {
    if (auto path = in_folder(files.rooted(folder))) return path;
  }
  if (!collector_.survey.searched_system) return std::nullopt;
  for (const CachedLibrary& cached : cache_) {
    if (cached.name.starts_with(start) && files.is_file(files.rooted(cached.path))) {
      return files.rooted(cached.path);
    }
  }
  for (const std::string& folder : cache_.empty() ? default_folders(EM_X86_64) : std::vector<std::string>()) {
    if (auto path = in_folder(folder)) return path;
  }
  return in_folder(files.rooted(collector_.variable("ROCM_PATH").value_or("/opt/rocm") + "/lib"));
}

}  // namespace keel::scan
