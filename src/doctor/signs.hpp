// What can be seen, in a text or on a machine. data/doctor_signs.tsv has the phrases for text.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace keel::doctor {

// Snapshots store these names, so none may change its meaning.
// clang-format off
#define KEEL_FAILURES(ROW) \
  ROW(no_code) ROW(no_tensile) ROW(target_refused) ROW(override_invalid) ROW(too_old) ROW(node_denied) \
  ROW(kfd_absent) ROW(kfd_refused) ROW(no_passthrough) ROW(amd_unloaded) ROW(smi_no_driver) ROW(nvidia_unloaded) \
  ROW(dkms_failed) ROW(key_rejected) ROW(init_failed) ROW(probe_no_memory) ROW(bar_invalid) ROW(sensor_empty) \
  ROW(resume_failed) ROW(hostcall_refused) ROW(illegal_state) ROW(kfd_skipped) ROW(no_nvidia_driver) \
  ROW(cpu_build_error) ROW(symbol_absent) ROW(packages_conflict) ROW(old_host_library) ROW(exec_stack) \
  ROW(no_cxx_header) ROW(no_device_libs) ROW(no_opencl) ROW(no_device) ROW(out_of_resources) ROW(memory_fault) \
  ROW(gpu_hang) ROW(reset_failed) ROW(out_of_memory) ROW(crash) ROW(hang) ROW(trouble) ROW(masks_clash) \
  ROW(bad_ordinal) ROW(ipc_export_failed) ROW(ipc_open_failed) ROW(ipc_refused_vmm) ROW(wsl_no_adapter) \
  ROW(hsa_init_failed) ROW(no_bdf) ROW(nvml_mismatch) ROW(cuda_too_old) ROW(nvml_unknown) ROW(fabric_not_ready) \
  ROW(gpu_silent) ROW(ecc_error) ROW(link_down) ROW(too_hot) ROW(probe_failed) \
  ROW(target_doubted) ROW(only_processor) ROW(wrong_isa)

// These show no failure by themselves.
#define KEEL_CIRCUMSTANCES(ROW) \
  ROW(target_list) ROW(not_in_group) ROW(works_as_root) ROW(rock_loaded) ROW(container_run) ROW(blacklisted) \
  ROW(dkms_module) ROW(secure_boot) ROW(firmware_absent) ROW(bar_unassigned) ROW(atomics_absent) ROW(lspci) \
  ROW(torch_build) ROW(library_absent) ROW(rocm_path) ROW(rocm_release) ROW(gcc_release) ROW(small_pool) \
  ROW(mes_version) ROW(firmware_package) ROW(iommu_translates) ROW(io_page_fault) ROW(multi_gpu) \
  ROW(numa_balancing) ROW(setting) ROW(ipc_call) ROW(vmm_call) ROW(unpin_warning) ROW(reading) ROW(frozen) \
  ROW(telemetry_call) ROW(under_load) ROW(wsl_runtime) ROW(xid) ROW(ecc_count) ROW(link_inactive) \
  ROW(link_active) ROW(link_narrow) ROW(temperature) ROW(memory_held) ROW(memory_kept) ROW(no_process) \
  ROW(low_power) ROW(optional_firmware) ROW(other_firmware) ROW(version_file) ROW(names_file) ROW(tainted) \
  ROW(blas_fallback) ROW(place) ROW(distribution) ROW(gpu_name) ROW(vendor_word) ROW(runtime_works) \
  ROW(kernel) ROW(module_loaded) ROW(dkms_unbuilt) ROW(firmware_lacking) ROW(core_dump) ROW(node_refused) \
  ROW(node_absent) ROW(stack) ROW(blas_targets) ROW(smi_release) ROW(mixed_libraries) \
  ROW(off_the_path) ROW(library_elsewhere) ROW(icd_broken) ROW(hsa_without_dxg) ROW(hsa_with_dxg) \
  ROW(no_fabric_manager) ROW(no_gpu) ROW(checked) ROW(unchecked) ROW(old_chip) ROW(node_listing) \
  ROW(group_list) ROW(other_driver) ROW(suspended) ROW(cuda_wanted) ROW(icd_named) ROW(igpu_used) \
  ROW(firmware_update) ROW(after_a_while) ROW(throttling) ROW(hip_frame)

enum class Sign : std::uint8_t {
#define KEEL_ROW(name) name,
  KEEL_FAILURES(KEEL_ROW) KEEL_CIRCUMSTANCES(KEEL_ROW)
#undef KEEL_ROW
};

#define KEEL_ROW(name) #name,
inline constexpr auto sign_names =
    std::to_array<std::string_view>({KEEL_FAILURES(KEEL_ROW) KEEL_CIRCUMSTANCES(KEEL_ROW)});
inline constexpr std::size_t failure_signs = std::to_array({KEEL_FAILURES(KEEL_ROW)}).size();
#undef KEEL_ROW
// clang-format on

constexpr std::string_view name_of(Sign sign) { return sign_names[static_cast<std::size_t>(sign)]; }
constexpr bool is_failure(Sign sign) { return static_cast<std::size_t>(sign) < failure_signs; }

constexpr std::optional<Sign> sign_called(std::string_view name) {
  const auto* found = std::ranges::find(sign_names, name);
  return found == sign_names.end() ? std::nullopt
                                   : std::optional(static_cast<Sign>(found - sign_names.begin()));
}

}  // namespace keel::doctor
