// Libraries, builds and compilers that do not fit together.
#include "base/strings.hpp"
#include "doctor/questions.hpp"
#include "doctor/rules.hpp"

namespace keel::doctor {
namespace {

bool starts_with_any(std::string_view name, std::string_view starts) {
  return std::ranges::any_of(split(starts, '|'),
                             [&](std::string_view start) { return name.starts_with(start); });
}

bool is_rocm_library(std::string_view name) {
  return starts_with_any(name, "libamd|libhip|libroc|libhsa|librccl|libMIOpen|libmigraphx|libdrm_amdgpu");
}
bool is_cuda_library(std::string_view name) {
  return starts_with_any(name, "libcud|libcub|libcuf|libcus|libcur|libcupti|libnv|libnccl");
}
// Programs look for these, and say so, and go on without.
bool is_optional_library(std::string_view name) {
  return starts_with_any(
      name, "libnvinfer|libibverbs|libmlx|librccl-|libnccl-|libamdocl|libtcmalloc|libhsa-amd-aql");
}

// Others only tell of a search.
Seen fatal_lines(const Seen& lines) {
  return lines.in_state() +
         mentioning(lines.shown(), "error while loading|importerror|oserror|runtimeerror|=> not found|fatal");
}

Found wrong_framework_build(const Facts& facts) {
  using enum Sign;
  // The message itself speaks of NVIDIA, and so do those who report it.
  const bool on_amd =
      is_only(facts, gpu::Vendor::amd) ||
      (facts.gpus.empty() && facts.shown(no_nvidia_driver) && facts.shown(vendor_word).valued("amd"));
  const bool on_nvidia = is_only(facts, gpu::Vendor::nvidia);
  const Seen builds = facts.seen(torch_build);
  const Seen for_rocm = builds.where([](const Sighting& one) { return one.value.starts_with("rocm"); });
  const Seen for_cuda = builds.where([](const Sighting& one) { return one.value.starts_with("cu"); });
  const Seen cuda_libraries = fatal_lines(facts.shown(library_absent)).where([](const Sighting& one) {
    return is_cuda_library(one.value);
  });
  const Seen checked_files = checked_for(facts, "wrong-framework-build");
  const Seen said = facts.shown(cpu_build_error) +
                    (on_amd ? facts.shown(no_nvidia_driver, cuda_too_old) + cuda_libraries : Seen());
  const Seen for_other = on_amd && !for_rocm ? for_cuda + builds.valued("not-rocm") + facts.shown(cuda_wanted)
                         : on_nvidia && !for_cuda ? for_rocm
                                                  : Seen();
  const Seen for_cpu =
      for_rocm || for_cuda || (facts.has_machine && facts.gpus.empty()) ? Seen() : builds.valued("cpu");
  const Seen failures =
      facts.shown(no_device) + mentioning(facts.shown(cuda_wanted), "could not|failed|not set|no cuda");
  const Seen misfits = for_other + for_cpu;
  if (!said && !checked_files && !misfits.in_state() && !(misfits && failures)) return {};
  const gpu::Vendor vendor =
      on_nvidia || (!on_amd && facts.has(gpu::Vendor::nvidia)) ? gpu::Vendor::nvidia : gpu::Vendor::amd;
  const bool is_cpu_build =
      !for_other && (for_cpu || facts.shown(cpu_build_error) || mentioning(checked_files, "cpu alone"));
  Finding finding("wrong-framework-build",
                  is_cpu_build ? "The PyTorch in use was built for the CPU alone."
                  : vendor == gpu::Vendor::amd
                      ? "The program or its framework was built for NVIDIA's CUDA, and the GPU is AMD's."
                      : "The program or its framework was built for AMD's ROCm, and the GPU is NVIDIA's.",
                  said || checked_files ? Basis::stated : Basis::inferred);
  return finding.of(vendor)
      .quoting(said + checked_files + misfits + (said ? Seen() : failures))
      .tagged("either", !on_amd && !on_nvidia && facts.gpus.empty())
      .advice_unless(said || failures || for_other || checked_files);
}

Found shared_library_missing(const Facts& facts) {
  using enum Sign;
  const Seen checked_files = checked_for(facts, "shared-library-missing");
  const Seen all = facts.seen(library_absent).where([&](const Sighting& one) {
    return !is_optional_library(one.value) &&
           (one.shown || !facts.has_machine || is_in_use(facts, gpu::Vendor::amd));
  });
  const Seen fatal = fatal_lines(all);
  const Seen missing = fatal ? fatal : all.where([&](const Sighting& one) {
    return is_only(facts, gpu::Vendor::amd)      ? is_rocm_library(one.value)
           : is_only(facts, gpu::Vendor::nvidia) ? is_cuda_library(one.value)
                                                 : is_rocm_library(one.value) || is_cuda_library(one.value);
  });
  if (!missing && !checked_files) return {};
  const std::string library = is_plain_word(missing.value()) ? missing.value() : "";
  const std::string stem = library.substr(0, library.find(".so"));
  const Seen elsewhere = mentioning(facts.seen(off_the_path, library_elsewhere), lower_case(stem) + ".so");
  Finding finding("shared-library-missing",
                  formatted("The loader does not find {}.",
                            library.empty() ? "a library that the program needs" : library),
                  fatal || checked_files ? Basis::stated : Basis::fitting);
  for (const Sighting* one : elsewhere) {
    finding.with(one->sign == off_the_path ? "folder" : "other", one->value);
  }
  const gpu::Vendor vendor = is_rocm_library(library)   ? gpu::Vendor::amd
                             : is_cuda_library(library) ? gpu::Vendor::nvidia
                                                        : vendor_behind(facts, missing);
  return finding.of(vendor)
      .quoting(missing + checked_files + elsewhere)
      .with("library", library)
      .with("stem", stem)
      .tagged("system", !library.empty() && !is_rocm_library(library) && !is_cuda_library(library));
}

Found mixed_rocm_versions(const Facts& facts) {
  using enum Sign;
  Seen paths;
  std::vector<std::string> releases;
  for (const Sighting* path : facts.shown(rocm_path)) {
    const auto is_same = [&](const std::string& known) {
      return known.starts_with(path->value) || path->value.starts_with(known);
    };
    if (std::ranges::any_of(releases, is_same)) continue;
    releases.push_back(path->value);
    paths.add(*path);
  }
  const Seen in_state = is_in_use(facts, gpu::Vendor::amd) ? facts.seen(mixed_libraries) : Seen();
  const Seen said = facts.shown(symbol_absent, packages_conflict);
  const Seen failures =
      releases.size() > 1 ? fatal_lines(facts.shown(library_absent)) + facts.shown(crash) : Seen();
  if (!said && !in_state && !failures) return {};
  Finding finding(
      "mixed-rocm-versions",
      releases.size() > 1 ? formatted("Parts of ROCm {} and {} are used together.", releases[0], releases[1])
      : facts.shown(packages_conflict) ? "Packages of two ROCm releases, or from two sources, conflict."
                                       : "A ROCm library is from another release than the code that uses it.",
      in_state || (said && releases.size() > 1) ? Basis::stated
      : said || facts.shown(library_absent)     ? Basis::inferred
                                                : Basis::fitting);
  return finding.of(gpu::Vendor::amd)
      .quoting(said + in_state + failures + (releases.size() > 1 ? paths : Seen()))
      .tagged("packages", static_cast<bool>(facts.shown(packages_conflict)));
}

// What is installed for a GPU that is not there harms no one.
Seen about_rocm_in_use(const Facts& facts, const Seen& seen) {
  return is_in_use(facts, gpu::Vendor::amd) ? seen : seen.shown();
}

Found host_libs_mismatch(const Facts& facts) {
  const Seen too_early = about_rocm_in_use(facts, facts.seen(Sign::old_host_library));
  const Seen on_stack = about_rocm_in_use(facts, facts.seen(Sign::exec_stack));
  if (!too_early && !on_stack) return {};
  const std::string library = too_early.value() == "glibc" ? "glibc" : "libstdc++";
  Finding finding("host-libs-mismatch",
                  too_early ? formatted("The {} that gets loaded is older than a library needs.", library)
                            : "A library asks for an executable stack, which glibc refuses from 2.41 on.");
  return finding.quoting(too_early + on_stack)
      .tagged(library, static_cast<bool>(too_early))
      .tagged("stack", static_cast<bool>(on_stack));
}

Found cxx_headers_missing(const Facts& facts) {
  const Seen lines = about_rocm_in_use(facts, facts.seen(Sign::no_cxx_header));
  if (!lines) return {};
  return Finding("cxx-headers-missing",
                 "The compiler uses the newest GCC's C++ library, whose headers are not installed.")
      .quoting(lines + facts.shown(Sign::gcc_release))
      .with("gcc", facts.seen(Sign::gcc_release).value());
}

Found device_libs_missing(const Facts& facts) {
  const Seen lines = about_rocm_in_use(facts, facts.seen(Sign::no_device_libs));
  if (!lines) return {};
  return Finding("device-libs-missing",
                 "The compiler does not find the bitcode that every kernel is linked with.")
      .of(gpu::Vendor::amd)
      .quoting(lines);
}

Found opencl_icd_broken(const Facts& facts) {
  using enum Sign;
  const Seen said = facts.shown(library_absent).where([](const Sighting& one) {
    return one.value.starts_with("libamdocl");
  }) + about_rocm_in_use(facts, facts.seen(icd_broken));
  const auto works = std::ranges::find_if(facts.gpus, &Gpu::listed);
  const Seen seen_working = facts.shown(runtime_works, icd_named);
  if (!said && (!facts.shown(no_opencl) || (works == facts.gpus.end() && !seen_working))) return {};
  Finding finding(
      "opencl-icd-broken",
      "OpenCL finds no platform: the file that names the GPU's library for it is missing or out of date.",
      said ? Basis::stated : Basis::fitting);
  finding.of(said ? gpu::Vendor::amd : vendor_behind(facts, {}))
      .quoting(said + facts.shown(no_opencl) + seen_working);
  return works == facts.gpus.end() || said ? finding : finding.quoting(works->evidence);
}

}  // namespace

std::span<const Rule> software_rules() {
  static constexpr auto rules =
      std::to_array<Rule>({wrong_framework_build, shared_library_missing, mixed_rocm_versions,
                           host_libs_mismatch, cxx_headers_missing, device_libs_missing, opencl_icd_broken});
  return rules;
}

}  // namespace keel::doctor
