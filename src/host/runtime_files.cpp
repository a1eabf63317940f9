#include "host/runtime_files.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <future>
#include <set>

#include "base/strings.hpp"
#include "host/child_call.hpp"
#include "host/files.hpp"
#include "host/loaded_library.hpp"
#include "host/runtime_probe.hpp"

namespace keel::host {
namespace {

struct RuntimeLibrary {
  std::string_view stem;
  std::vector<std::string_view> suffixes;
  std::function<std::string(void*)> probe;
  std::string home;  // Where it may be without the loader knowing.
};

std::string variable_or(const char* name, const char* otherwise) {
  const char* value = ::secure_getenv(name);
  return value != nullptr ? value : otherwise;
}

RuntimeLibrary library_of_runtime(std::string_view name) {
  if (name != "hip") return {"libcuda", {".so.1"}, probe_cuda, "/usr/lib/wsl/lib"};
  return {"libamdhip64",
          {".so.7", ".so.6", ".so.5", ".so"},
          probe_hip,
          variable_or("ROCM_PATH", "/opt/rocm") + "/lib"};
}

// The user's own folders come before any other version elsewhere.
std::vector<std::string> places_of(const RuntimeLibrary& runtime) {
  std::vector<std::string> places;
  const auto add_folder = [&](std::string_view folder) {
    for (const std::string_view suffix : runtime.suffixes) {
      const std::string path = concatenated({folder, folder.empty() ? "" : "/", runtime.stem, suffix});
      if (folder.empty() || ::access(path.c_str(), F_OK) == 0) places.push_back(path);
    }
  };
  const std::string own = variable_or("LD_LIBRARY_PATH", "");
  for (const std::string_view folder : split(own, ':')) add_folder(folder);
  add_folder("");
  add_folder(runtime.home);
  return places;
}

// The answer goes into snapshots, and a path may hold the user's name.
std::string without_folders(std::string_view message) {
  std::vector<std::string> words;
  for (const std::string_view word : split(message, ' ')) words.emplace_back(last_component(word));
  return join(words, " ");
}

// Empty if there is none.
std::string load_and_probe(const RuntimeLibrary& runtime, const std::vector<std::string>& places) {
  for (const std::string& place : places) {
    if (void* library = ::dlopen(place.c_str(), RTLD_LAZY | RTLD_LOCAL)) return runtime.probe(library);
    const std::string_view why = ::dlerror();
    if (!why.starts_with(place + ": cannot open shared object file")) {
      return formatted("failure it cannot be loaded: {}\n", without_folders(why));
    }
  }
  return "";
}

bool hides_gpus(std::string_view setting) {
  const std::string_view name = take_until(setting, '=');
  return name == "ROCR_VISIBLE_DEVICES" || name == "HIP_VISIBLE_DEVICES" || name == "CUDA_VISIBLE_DEVICES" ||
         name == "GPU_DEVICE_ORDINAL" || name.starts_with("HSA_OVERRIDE_GFX_VERSION");
}

bool is_mask(std::string_view setting) { return hides_gpus(setting) && !setting.starts_with("HSA_"); }

OrErrno<std::string> probe_in_child(const RuntimeLibrary& runtime, bool unmasked) {
  const std::vector<std::string> places = places_of(runtime);
  std::vector<char*> settings;
  for (char** setting = environ; setting != nullptr && *setting != nullptr; ++setting) {
    if (!unmasked || !hides_gpus(*setting)) settings.push_back(*setting);
  }
  settings.push_back(nullptr);
  const auto answer = call_in_child([&] {
    environ = settings.data();
    return load_and_probe(runtime, places);
  });
  KEEL_TRY(answer);
  if (!*answer) return formatted("failure {}\n", answer->error().message);
  if ((*answer)->empty()) return errno_of(ELIBACC);
  return **answer;
}

// A runtime reads its variables once, and a child of this process inherits what it made of them. When that
// was cannot be known, only whether they were the same when the process began.
std::string doubts_about_masks() {
  const std::string first = Files().read("/proc/self/environ", largest_file).value_or("");
  std::set<std::string_view> then;
  std::set<std::string_view> now;
  std::ranges::copy_if(split(first, '\0'), std::inserter(then, then.end()), is_mask);
  for (char** setting = environ; setting != nullptr && *setting != nullptr; ++setting) {
    if (is_mask(*setting)) now.insert(*setting);
  }
  return then != now ? "masks changed\n" : now.empty() ? "" : "masks set\n";
}

}  // namespace

std::string with_runtime(std::string_view name, std::function<std::string(void*)> work) {
  RuntimeLibrary runtime = library_of_runtime(name);
  runtime.probe = std::move(work);
  return load_and_probe(runtime, places_of(runtime));
}

OrErrno<std::string> read_runtime_file(std::string_view path) {
  std::string_view scope = last_component(path);
  const std::string_view name = take_until(scope, '-');
  if (name != "hip" && name != "cuda") return errno_of(ENOENT);
  const RuntimeLibrary runtime = library_of_runtime(name);
  const std::unique_ptr<void, int (*)(void*)> loaded(LoadedLibrary::with_stem(runtime.stem).handle(),
                                                     ::dlclose);
  if (!loaded) return probe_in_child(runtime, scope == "all");
  if (scope != "here") {
    auto text = probe_in_child(runtime, scope == "all");
    // CUDA answers "not initialized" in a child of a process that has started it.
    if (!text || name == "hip" || !text->starts_with("status 3\n")) {
      return text ? text->append(doubts_about_masks()) : text;
    }
  }
  // On another thread, so that the caller's last error stays as it was.
  return std::async(std::launch::async, runtime.probe, loaded.get()).get() + doubts_about_masks();
}

}  // namespace keel::host
