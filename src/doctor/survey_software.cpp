#include <set>

#include "base/strings.hpp"
#include "binary/linkage.hpp"
#include "catalog/release.hpp"
#include "doctor/survey.hpp"
#include "doctor/text_gpus.hpp"
#include "scan/loader.hpp"
#include "scan/paths.hpp"
#include "scan/python.hpp"

namespace keel::doctor {
namespace {

constexpr std::size_t largest_small_file = 65536, largest_hsa_runtime = std::size_t{64} << 20U;

// "/opt/rocm-6.4.1" for a file in it, and for one of a distribution, nothing.
std::string rocm_prefix_of(std::string_view path) {
  const std::size_t at = path.find("/opt/rocm");
  return at == std::string_view::npos ? "" : std::string(path.substr(0, path.find('/', at + 5)));
}

std::vector<std::string> rocm_prefixes(const host::Files& files) {
  std::vector<std::string> prefixes;
  for (const host::Entry& entry : files.entries(files.rooted("/opt"))) {
    if (entry.name.starts_with("rocm")) prefixes.push_back(files.rooted("/opt/" + entry.name));
  }
  return prefixes;
}

class SoftwareSurveyor {
 public:
  SoftwareSurveyor(Facts& facts, host::Host& host, const std::string& folder)
      : facts_(facts),
        host_(host),
        collector_(host::Files(folder), [&host](const std::string& name) { return host.variable(name); },
                   {{false, nullptr, &workers_}, nullptr}),
        files_(collector_.files),
        loader_(collector_, {}) {
    collector_.survey.in_sysroot = !folder.empty();
    collector_.survey.inputs.emplace_back();
  }

  void run() {
    for (const std::string& site : scan::active_sites(files_, collector_.variable)) {
      if (!torch_ && files_.is_file(site + "/torch/version.py")) torch_ = site + "/torch";
    }
    if (torch_) add_torch(*torch_);
    const auto hip = loader_.find_installed("libamdhip64");
    const auto hsa = loader_.find_installed("libhsa-runtime64");
    if (hip || hsa) note(Sign::stack, hip ? *hip : *hsa, "is installed", "rocm");
    if (hip) add_hip(*hip);
    if (const auto blas = loader_.find_installed("librocblas")) add_blas(real(*blas));
    if (const auto smi = loader_.find_installed("libamd_smi")) add_release(Sign::smi_release, real(*smi));
    if (facts_.is_in("wsl")) add_wsl_runtime(hsa);
    add_nvidia();
    add_compiler();
    add_opencl();
  }

 private:
  std::string real(const std::string& path) const { return files_.real(path).value_or(path); }

  // As its own user would write it.
  std::string shown(std::string_view path) const {
    if (files_.in_root(path)) path.remove_prefix(files_.root().size());
    const std::string home = host_.variable("HOME").value_or("");
    return home.size() > 1 && scan::lies_in(path, home) ? concatenated({"~", path.substr(home.size())})
                                                        : std::string(path);
  }

  void note(Sign sign, std::string_view path, std::string quote, std::string value = "") {
    facts_.note(sign, shown(path), std::move(quote), std::move(value));
  }

  std::optional<std::uint64_t> newest_version(const std::string& path, std::string_view prefix) const {
    return files_.open(path)
        .and_then(binary::Elf::open)
        .and_then([&](const binary::Elf& elf) { return newest_symbol_version(elf, prefix); })
        .value_or(std::nullopt);
  }

  void add_torch(const std::string& folder) {
    std::string lines = files_.read(folder + "/version.py", largest_small_file).value_or("");
    std::erase_if(lines, [](char c) { return c == '\'' || c == '"' || c == ' '; });
    const auto value = [&](std::string_view name) -> std::string {
      for (std::string_view line : split(lines, '\n')) {
        std::string_view key = take_until(line, '=');  // It may have a type: "hip: Optional[str]".
        if (take_until(key, ':') == name && trim(line) != "None") return std::string(trim(line));
      }
      return "";
    };
    const std::string version = value("__version__");
    if (version.empty()) return;
    const std::string hip = value("hip");
    const std::string cuda = value("cuda");
    const std::string quote = formatted("torch {}, hip = {}, cuda = {}", version, hip.empty() ? "None" : hip,
                                        cuda.empty() ? "None" : cuda);
    const bool is_rocm = !hip.empty() || contains(version, "+rocm");
    const bool is_cuda = !cuda.empty() || contains(version, "+cu");
    if (!is_rocm && !is_cuda && contains(version, "+xpu")) return;
    note(Sign::torch_build, folder + "/version.py", quote, is_rocm ? "rocm" : is_cuda ? "cu" + cuda : "cpu");
    if (!is_rocm) return;
    note(Sign::stack, folder + "/version.py", quote, "rocm");
    if (const auto release = MajorMinor::parse(hip)) {
      note(Sign::rocm_release, folder + "/version.py", quote, release->text());
    }
    if (files_.is_file(folder + "/lib/librocblas.so")) add_blas(folder + "/lib/librocblas.so");
    if (const std::string own = folder + "/lib/libamdhip64.so"; files_.is_file(own)) add_hip(own);
  }

  void add_release(Sign sign, const std::string& path) {
    const std::string prefix = rocm_prefix_of(path);
    if (prefix.empty()) return;
    auto release = catalog::Release::parse(
        trim(files_.read(prefix + "/.info/version", largest_small_file).value_or("")));
    if (!release) release = catalog::Release::parse(last_component(prefix));
    if (release) note(sign, path, "is from ROCm " + release->text(), release->text());
  }

  // What a program that loads this runtime would get with it.
  void add_hip(const std::string& path) {
    const bool is_wheel = scan::in_site_folder(path);
    if (!is_wheel) add_release(Sign::rocm_release, real(path));
    const auto root = collector_.add_file(path, {0, scan::Reach::named, std::nullopt, true});
    if (!root || !collector_.survey.files[*root].contents.linkage) return;
    loader_.follow(*root);
    const scan::File& hip = collector_.survey.files[*root];
    std::optional<std::string> cxx_library;
    for (const std::size_t i : scan::closure_of(collector_.survey, {*root})) {
      const scan::File& file = collector_.survey.files[i];
      if (!file.contents.linkage) continue;
      if (file.name().starts_with("libstdc++")) cxx_library = file.place;
      if (file.name().starts_with("libc.so") && hip.contents.linkage->wants_executable_stack &&
          newest_version(file.place, "GLIBC_2.") >= 41) {
        note(Sign::exec_stack, path, "asks for an executable stack, which glibc refuses from 2.41 on");
      }
      if (!is_wheel) add_needs(file, hip);
    }
    // An environment's Python loads its own first.
    const std::string own =
        files_.rooted(host_.variable("CONDA_PREFIX").value_or("") + "/lib/libstdc++.so.6");
    if (host_.variable("CONDA_PREFIX") && files_.is_file(own)) cxx_library = own;
    const auto has = cxx_library ? newest_version(*cxx_library, "GLIBCXX_3.4.") : std::nullopt;
    if (const auto needs = has ? newest_version(path, "GLIBCXX_3.4.") : std::nullopt; needs > has) {
      note(Sign::old_host_library, *cxx_library,
           formatted("goes up to GLIBCXX_3.4.{}, and {} needs 3.4.{}", *has, last_component(path), *needs),
           "libstdc++");
    }
  }

  void add_needs(const scan::File& file, const scan::File& hip) {
    const std::string_view name = file.name();
    const bool is_part = name.starts_with("libhsa") || name.starts_with("libamd_comgr");
    const std::string own = rocm_prefix_of(hip.place);
    if (is_part && rocm_prefix_of(file.place) != own &&
        (!own.empty() || scan::is_system_path(shown(hip.place)))) {
      note(Sign::mixed_libraries, hip.place, "loads " + shown(file.place));
    }
    // A folder that stands for a machine seldom holds all of its libraries.
    for (std::size_t i = 0; i < file.needs.size(); ++i) {
      const std::string& needed = file.contents.linkage->needed[i];
      const bool is_rocm =
          needed.starts_with("libhsa") || needed.starts_with("libamd") || needed.starts_with("libroc");
      if (!file.needs[i] && (is_rocm || files_.root().empty())) {
        note(Sign::library_absent, file.place, formatted("needs {}, which the loader would not find", needed),
             needed);
      }
    }
  }

  // The value is the targets that it has kernels for.
  void add_blas(const std::string& library) {
    const std::string beside = scan::folder_of(library) + "/rocblas";
    std::vector<std::string> folders{beside + "/library"};
    for (const host::Entry& entry : files_.entries(beside)) {
      folders.push_back(formatted("{}/{}/library", beside, entry.name));
    }
    if (const auto chosen = host_.variable("ROCBLAS_TENSILE_LIBPATH")) folders = {files_.rooted(*chosen)};
    for (const std::string& folder : folders) {
      std::set<std::string> targets;
      for (const host::Entry& entry : files_.entries(folder)) {
        const bool is_index = entry.name.starts_with("TensileLibrary") &&
                              (!contains(entry.name, "Type_") && !contains(entry.name, "fallback"));
        if (contains(entry.name, "generic")) return;  // Those serve whole families, which `check` works out.
        if (!is_index && !entry.name.starts_with("gfx")) continue;
        for (const std::string& target : targets_in(entry.name)) targets.insert(target);
      }
      if (targets.empty()) continue;
      const std::vector<std::string> names(targets.begin(), targets.end());
      note(Sign::blas_targets, folder, "has kernels for " + join(names, " "), join(names, ","));
      return;
    }
  }

  void add_wsl_runtime(std::optional<std::string> path) {
    if (torch_ && files_.is_file(*torch_ + "/lib/libhsa-runtime64.so")) {
      path = *torch_ + "/lib/libhsa-runtime64.so";
    }
    if (!path) return;
    const std::string code = files_.read(*path, largest_hsa_runtime).value_or("");
    if (contains(code, "HSA_ENABLE_DXG_DETECTION") && host_.variable("HSA_ENABLE_DXG_DETECTION") != "1") {
      note(Sign::hsa_without_dxg, *path, "looks for /dev/dxg only if HSA_ENABLE_DXG_DETECTION is 1",
           "variable");
    } else if (contains(code, "dxg") || contains(code, "libdxcore")) {
      note(Sign::hsa_with_dxg, *path, "is a runtime for WSL");
    } else if (!code.empty()) {
      note(Sign::hsa_without_dxg, *path, "knows only /dev/kfd");
    }
  }

  void add_nvidia() {
    const auto library = loader_.find_installed("libnvidia-ml");
    if (!library) return;
    note(Sign::stack, *library, "is installed", "cuda");
    const std::string place = real(scan::folder_of(*library) + "/libnvidia-ml.so.1");
    const std::string version = place.substr(place.rfind(".so.") + 4);
    const std::string module = host_.text("proc/driver/nvidia/version").value_or("");
    if (contains(version, ".") && !module.empty() && !contains(module, ' ' + version + ' ')) {
      note(Sign::nvml_mismatch, place, "beside " + module.substr(0, module.find('\n')));
    }
  }

  void add_compiler() {
    const std::string rocm = files_.rooted(host_.variable("ROCM_PATH").value_or("/opt/rocm"));
    const auto on_path = scan::find_on_path(files_, collector_.variable, "hipcc");
    if (!on_path && !files_.is_file(rocm + "/bin/hipcc")) return;
    add_cxx_headers();
    // A distribution's compiler has the place built in.
    const std::string compiler = real(on_path.value_or(rocm + "/bin/hipcc"));
    if (rocm_prefix_of(compiler).empty() && !scan::lies_in(compiler, rocm)) return;
    const std::string prefix =
        host_.variable("ROCM_PATH") ? rocm : scan::folder_of(scan::folder_of(compiler));
    std::vector<std::string> folders{prefix + "/amdgcn/bitcode", prefix + "/lib/llvm/amdgcn/bitcode"};
    for (const host::Entry& entry : files_.entries(prefix + "/lib/llvm/lib/clang")) {
      folders.push_back(formatted("{}/lib/llvm/lib/clang/{}/lib/amdgcn/bitcode", prefix, entry.name));
    }
    if (const auto chosen = host_.variable("HIP_DEVICE_LIB_PATH")) folders = {files_.rooted(*chosen)};
    if (std::ranges::none_of(
            folders, [&](const std::string& folder) { return files_.is_file(folder + "/ocml.bc"); })) {
      note(Sign::no_device_libs, folders.front(), "has no ocml.bc");
    }
  }

  // clang takes the newest GCC that has a crtbegin.o.
  void add_cxx_headers() {
    const std::string top = files_.rooted("/usr/lib/gcc");
    std::uint64_t newest = 0;
    std::string place;
    for (const host::Entry& triple : files_.entries(top)) {
      if (!contains(triple.name, "linux")) continue;
      for (const host::Entry& entry : files_.entries(top + '/' + triple.name)) {
        const std::string folder = formatted("{}/{}/{}", top, triple.name, entry.name);
        if (parse_unsigned(entry.name) <= newest || !files_.is_file(folder + "/crtbegin.o")) continue;
        newest = *parse_unsigned(entry.name);
        place = folder;
      }
    }
    if (newest == 0 || files_.is_folder(files_.rooted(formatted("/usr/include/c++/{}", newest))) ||
        files_.is_folder(place + "/include/g++-v" + std::to_string(newest))) {
      return;
    }
    note(Sign::no_cxx_header, place,
         formatted("is the newest GCC, and there is no /usr/include/c++/{}", newest));
    note(Sign::gcc_release, place, "is the newest GCC", std::to_string(newest));
  }

  // One entry that works is enough.
  void add_opencl() {
    const std::string folder = files_.rooted("/etc/OpenCL/vendors");
    std::vector<std::pair<std::string, std::string>> broken;
    for (const host::Entry& entry : files_.entries(folder)) {
      const std::string name(trim(files_.read(folder + '/' + entry.name, largest_small_file).value_or("")));
      if (!entry.name.ends_with(".icd") || !contains(name, "amdocl")) continue;
      if (name.starts_with('/') ? files_.is_file(files_.rooted(name))
                                : loader_.find_installed(name.substr(0, name.find(".so"))).has_value()) {
        return;
      }
      broken.emplace_back(folder + '/' + entry.name, name);
    }
    for (const auto& [path, name] : broken) {
      note(Sign::icd_broken, path, formatted("names {}, which is not there", name));
    }
  }

  Facts& facts_;
  host::Host& host_;
  Workers workers_{1};
  scan::Collector collector_;
  const host::Files& files_;
  scan::Loader loader_;
  std::optional<std::string> torch_;
};

}  // namespace

void survey_software(Facts& facts, host::Host& host, const std::string& folder) {
  SoftwareSurveyor(facts, host, folder).run();
}

void look_for_missing_libraries(Facts& facts, const std::string& folder) {
  const host::Files files(folder);
  std::set<std::string> names;
  for (const Sighting* missing : facts.seen(Sign::library_absent)) names.insert(missing->value);
  for (const std::string& prefix : names.empty() ? std::vector<std::string>() : rocm_prefixes(files)) {
    const std::string lib = prefix.substr(folder.size()) + "/lib";
    for (const host::Entry& entry : files.entries(prefix + "/lib")) {
      for (const std::string& name : names) {
        const std::string stem = name.substr(0, name.find(".so")) + ".so.";
        if (entry.name == name) {
          facts.note(Sign::off_the_path, lib, "has " + name, lib);
        } else if (entry.name.starts_with(stem) && !contains(entry.name.substr(stem.size()), ".")) {
          facts.note(Sign::library_elsewhere, lib, "has " + entry.name, entry.name);
        }
      }
    }
  }
}

}  // namespace keel::doctor
