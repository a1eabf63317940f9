"""What stands in for the rest of AMD's module: every call raises its "not supported"."""

from __future__ import annotations

from typing import Any

from .amdsmi_exception import AmdSmiLibraryException
from .amdsmi_wrapper import AMDSMI_STATUS_NOT_SUPPORTED

# What AMD's module exports from ROCm 6.3 to 7.0, less the prefixes. `from amdsmi import *` needs them by name.
_CALLS = """
clean_gpu_local_data cpu_apb_disable cpu_apb_enable first_online_core_on_cpu_socket get_clk_freq
get_clock_info get_cpu_affinity_with_scope get_cpu_cclk_limit get_cpu_core_boostlimit
get_cpu_core_current_freq_limit get_cpu_core_energy get_cpu_cores_per_socket get_cpu_current_io_bandwidth
get_cpu_current_xgmi_bw get_cpu_ddr_bw get_cpu_dimm_power_consumption
get_cpu_dimm_temp_range_and_refresh_rate get_cpu_dimm_thermal_sensor get_cpu_family get_cpu_fclk_mclk
get_cpu_hsmp_driver_version get_cpu_hsmp_proto_ver get_cpu_model get_cpu_model_name get_cpu_prochot_status
get_cpu_pwr_svi_telemetry_all_rails get_cpu_smu_fw_version get_cpu_socket_c0_residency get_cpu_socket_count
get_cpu_socket_current_active_freq_limit get_cpu_socket_energy get_cpu_socket_freq_range
get_cpu_socket_lclk_dpm_level get_cpu_socket_power get_cpu_socket_power_cap get_cpu_socket_power_cap_max
get_cpu_socket_temperature get_cpucore_handles get_cpusocket_handles get_energy_count get_fw_info
get_gpu_accelerator_partition_profile get_gpu_accelerator_partition_profile_config get_gpu_activity
get_gpu_asic_info get_gpu_available_counters get_gpu_bad_page_info get_gpu_bad_page_threshold get_gpu_bdf_id
get_gpu_board_info get_gpu_cache_info get_gpu_compute_partition get_gpu_compute_process_gpus
get_gpu_compute_process_info get_gpu_compute_process_info_by_pid get_gpu_cper_entries get_gpu_device_bdf
get_gpu_device_uuid get_gpu_driver_info get_gpu_ecc_count get_gpu_ecc_enabled get_gpu_ecc_status
get_gpu_enumeration_info get_gpu_fan_rpms get_gpu_fan_speed get_gpu_fan_speed_max get_gpu_id
get_gpu_kfd_info get_gpu_mem_overdrive_level get_gpu_memory_partition get_gpu_memory_partition_config
get_gpu_memory_reserved_pages get_gpu_memory_total get_gpu_memory_usage get_gpu_metrics_header_info
get_gpu_metrics_info get_gpu_od_volt_curve_regions get_gpu_od_volt_info get_gpu_overdrive_level
get_gpu_pci_bandwidth get_gpu_pci_replay_counter get_gpu_pci_throughput get_gpu_perf_level
get_gpu_pm_metrics_info get_gpu_power_profile_presets get_gpu_process_list
get_gpu_ras_block_features_enabled get_gpu_ras_feature_info get_gpu_reg_table_info get_gpu_subsystem_id
get_gpu_subsystem_name get_gpu_topo_numa_affinity get_gpu_total_ecc_count get_gpu_vbios_info
get_gpu_vendor_name get_gpu_virtualization_mode get_gpu_volt_metric get_gpu_vram_info get_gpu_vram_usage
get_gpu_vram_vendor get_gpu_xcd_counter get_gpu_xgmi_link_status get_hsmp_metrics_table
get_hsmp_metrics_table_version get_lib_version get_link_metrics get_link_topology_nearest
get_minmax_bandwidth_between_processors get_pcie_info get_power_cap_info get_power_info
get_processor_handle_from_bdf get_processor_handles get_processor_info get_processor_type get_rocm_version
get_socket_handles get_socket_info get_temp_metric get_threads_per_core get_utilization_count
get_violation_status get_xgmi_info gpu_control_counter gpu_counter_group_supported gpu_create_counter
gpu_destroy_counter gpu_driver_reload gpu_read_counter gpu_xgmi_error_status init is_P2P_accessible
is_gpu_power_management_enabled reset_gpu reset_gpu_fan reset_gpu_xgmi_error set_clk_freq
set_cpu_core_boostlimit set_cpu_df_pstate_range set_cpu_gmi3_link_width_range set_cpu_pcie_link_rate
set_cpu_pwr_efficiency_mode set_cpu_socket_boostlimit set_cpu_socket_lclk_dpm_level set_cpu_socket_power_cap
set_cpu_xgmi_width set_gpu_accelerator_partition_profile set_gpu_clk_limit set_gpu_clk_range
set_gpu_compute_partition set_gpu_fan_speed set_gpu_memory_partition set_gpu_memory_partition_mode
set_gpu_od_clk_info set_gpu_od_volt_info set_gpu_overdrive_level set_gpu_pci_bandwidth
set_gpu_perf_determinism_mode set_gpu_perf_level set_gpu_power_profile set_gpu_process_isolation
set_power_cap set_soc_pstate set_xgmi_plpd shut_down status_code_to_string topo_get_link_type
topo_get_link_weight topo_get_numa_node_number topo_get_p2p_status
"""
_TYPES = """
AffinityScope ClkLimitType ClkType ComputePartitionType ContainerTypes CounterCommand DevPerfLevel
DeviceType EventGroup EventReader EventType EvtNotificationType FreqInd FwBlock GpuBlock InitFlags
IoLinkType LinkType MemoryPageStatus MemoryPartitionType MemoryType MmIp PowerProfilePresetMasks
ProcessorType RasErrState RegType TemperatureMetric TemperatureType UtilizationCounterType
VirtualizationMode VoltageMetric VoltageType VramType VramVendor XgmiStatus
"""
NAMES = {f"amdsmi_{name}" for name in _CALLS.split()} | {f"AmdSmi{name}" for name in _TYPES.split()}


class _Uncovered:
    """A call, or an enumeration whose members only such calls take."""

    def __init__(self, name: str) -> None:
        self.__name__ = name

    def __call__(self, *arguments: object, **named: object) -> Any:
        raise AmdSmiLibraryException(
            AMDSMI_STATUS_NOT_SUPPORTED, f"gpukeel only reads, and does not cover {self.__name__}"
        )

    def __getattr__(self, member: str) -> _Uncovered:
        if not member[:1].isupper():
            raise AttributeError(member)
        return _Uncovered(f"{self.__name__}.{member}")

    def __repr__(self) -> str:
        return f"<{self.__name__}, which gpukeel does not cover>"


def stand_in_for(name: str) -> Any:
    if name.startswith("AmdSmi") and name.endswith("Exception") or not name.startswith(("amdsmi_", "AmdSmi")):
        raise AttributeError(f"module 'amdsmi' has no attribute {name!r}")
    return _Uncovered(name)
