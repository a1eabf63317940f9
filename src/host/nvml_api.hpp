// The part of NVIDIA's management library that we call. tests/host checks it against nvml.h.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace keel::host::nvml {

using Status = int;
using Device = void*;

inline constexpr Status success = 0, invalid_argument = 2, not_supported = 3, no_permission = 4,
                        not_found = 6, insufficient_size = 7, driver_not_loaded = 9, timeout = 10,
                        library_not_found = 12, function_not_found = 13, gpu_is_lost = 15,
                        reset_required = 16, operating_system = 17, version_mismatch = 18, no_data = 21,
                        argument_version_mismatch = 25, gpu_not_found = 28;

struct PciInfo {
  std::array<char, 16> legacy_bus_id;
  unsigned domain, bus, device, pci_id, subsystem_id;
  std::array<char, 32> bus_id;
};

struct Memory {
  unsigned version;
  unsigned long long total, reserved, free, used;
};

struct FanSpeed {
  unsigned version, fan, rpm;
};

struct FieldValue {
  unsigned field, scope;
  long long time, latency;
  int type;
  Status status;
  std::uint64_t bits;
};
inline constexpr int unsigned_int_value = 1, unsigned_long_value = 2, unsigned_long_long_value = 3;

struct Process {
  unsigned pid;
  unsigned long long memory;
  unsigned gpu_instance, compute_instance;
};

struct Attributes {
  unsigned multiprocessors;
  std::array<unsigned, 7> engines_and_slices;
  unsigned long long memory_mib;
};

template <class Struct>
constexpr unsigned version_of(unsigned number) {
  return static_cast<unsigned>(sizeof(Struct)) | number << 24U;
}

// How a function is called, after its device.
enum class Shape : std::uint8_t {
  text,            // char*, unsigned
  number,          // unsigned*
  two_numbers,     // unsigned*, unsigned*
  pair,            // a struct of two unsigned
  wide,            // unsigned long long*
  three_wide,      // a struct of three unsigned long long
  chosen_number,   // unsigned, unsigned*
  ecc,             // int, int, unsigned long long*
  field,           // int, FieldValue*
  memory,          // Memory*
  fan_speed,       // FanSpeed*
  pci_id,          // PciInfo*
  remote_address,  // unsigned, PciInfo*
  processes,       // unsigned*, Process*
  attributes,      // Attributes*
  peer,            // Device, int, int*
};

struct Query {
  std::string_view file;  // Its name below nvml/ADDRESS/.
  const char* function;
  Shape shape;
  unsigned argument = 0;
};

// A file named "x.N" takes N as its argument; "peer_read.ADDRESS" takes another GPU.
inline constexpr auto queries = std::to_array<Query>({
    {"name", "nvmlDeviceGetName", Shape::text},
    {"uuid", "nvmlDeviceGetUUID", Shape::text},
    {"vbios_version", "nvmlDeviceGetVbiosVersion", Shape::text},
    {"pci_id", "nvmlDeviceGetPciInfo_v3", Shape::pci_id},
    {"compute_capability", "nvmlDeviceGetCudaComputeCapability", Shape::two_numbers},
    {"cores", "nvmlDeviceGetNumGpuCores", Shape::number},
    {"minor", "nvmlDeviceGetMinorNumber", Shape::number},
    {"memory_bus_width", "nvmlDeviceGetMemoryBusWidth", Shape::number},
    {"power_usage", "nvmlDeviceGetPowerUsage", Shape::number},
    {"power_average", "nvmlDeviceGetFieldValues", Shape::field, 185},
    {"power_instant", "nvmlDeviceGetFieldValues", Shape::field, 186},
    {"power_limit", "nvmlDeviceGetEnforcedPowerLimit", Shape::number},
    {"power_limit_default", "nvmlDeviceGetPowerManagementDefaultLimit", Shape::number},
    {"power_limit_range", "nvmlDeviceGetPowerManagementLimitConstraints", Shape::two_numbers},
    {"energy", "nvmlDeviceGetTotalEnergyConsumption", Shape::wide},
    {"temperature", "nvmlDeviceGetTemperature", Shape::chosen_number, 0},
    {"temperature_memory", "nvmlDeviceGetFieldValues", Shape::field, 82},
    {"utilization", "nvmlDeviceGetUtilizationRates", Shape::pair},
    {"memory", "nvmlDeviceGetMemoryInfo_v2", Shape::memory},
    {"memory_v1", "nvmlDeviceGetMemoryInfo", Shape::three_wide},
    {"memory_bar1", "nvmlDeviceGetBAR1MemoryInfo", Shape::three_wide},
    {"clock_sm", "nvmlDeviceGetClockInfo", Shape::chosen_number, 1},
    {"clock_memory", "nvmlDeviceGetClockInfo", Shape::chosen_number, 2},
    {"clock_video", "nvmlDeviceGetClockInfo", Shape::chosen_number, 3},
    {"max_clock_sm", "nvmlDeviceGetMaxClockInfo", Shape::chosen_number, 1},
    {"max_clock_memory", "nvmlDeviceGetMaxClockInfo", Shape::chosen_number, 2},
    {"fan_percent", "nvmlDeviceGetFanSpeed", Shape::number},
    {"fan_rpm", "nvmlDeviceGetFanSpeedRPM", Shape::fan_speed},
    {"throttle_reasons", "nvmlDeviceGetCurrentClocksThrottleReasons", Shape::wide},
    {"ecc_mode", "nvmlDeviceGetEccMode", Shape::two_numbers},
    {"ecc_corrected", "nvmlDeviceGetTotalEccErrors", Shape::ecc, 0},
    {"ecc_uncorrected", "nvmlDeviceGetTotalEccErrors", Shape::ecc, 1},
    {"pages_retired", "nvmlDeviceGetFieldValues", Shape::field, 30},
    {"pages_pending", "nvmlDeviceGetFieldValues", Shape::field, 31},
    {"rows_remapped", "nvmlDeviceGetFieldValues", Shape::field, 143},
    {"rows_pending", "nvmlDeviceGetFieldValues", Shape::field, 144},
    {"rows_failed", "nvmlDeviceGetFieldValues", Shape::field, 145},
    {"temperature_slowdown", "nvmlDeviceGetTemperatureThreshold", Shape::chosen_number, 1},
    {"pcie_generation", "nvmlDeviceGetCurrPcieLinkGeneration", Shape::number},
    {"pcie_width", "nvmlDeviceGetCurrPcieLinkWidth", Shape::number},
    {"pcie_max_generation", "nvmlDeviceGetMaxPcieLinkGeneration", Shape::number},
    {"pcie_max_width", "nvmlDeviceGetMaxPcieLinkWidth", Shape::number},
    {"nvlink_state", "nvmlDeviceGetNvLinkState", Shape::chosen_number},
    {"nvlink_remote_type", "nvmlDeviceGetNvLinkRemoteDeviceType", Shape::chosen_number},
    {"nvlink_remote", "nvmlDeviceGetNvLinkRemotePciInfo_v2", Shape::remote_address},
    {"peer_read", "nvmlDeviceGetP2PStatus", Shape::peer, 0},
    {"mig_mode", "nvmlDeviceGetMigMode", Shape::two_numbers},
    {"mig_slots", "nvmlDeviceGetMaxMigDeviceCount", Shape::number},
    {"gpu_instance", "nvmlDeviceGetGpuInstanceId", Shape::number},
    {"compute_instance", "nvmlDeviceGetComputeInstanceId", Shape::number},
    {"attributes", "nvmlDeviceGetAttributes_v2", Shape::attributes},
    {"compute_processes", "nvmlDeviceGetComputeRunningProcesses_v3", Shape::processes},
    {"graphics_processes", "nvmlDeviceGetGraphicsRunningProcesses_v3", Shape::processes},
    {"mps_processes", "nvmlDeviceGetMPSComputeRunningProcesses_v3", Shape::processes},
});

}  // namespace keel::host::nvml
