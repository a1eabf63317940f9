// What every vendor's code provides for one GPU. An empty optional is "unknown".
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/major_minor.hpp"
#include "base/metric.hpp"
#include "base/reading.hpp"
#include "pci/sysfs_device.hpp"

namespace keel::gpu {

using Count = std::optional<std::uint64_t>;

enum class Vendor : std::uint8_t { amd, nvidia };
constexpr std::string_view name_of(Vendor vendor) { return vendor == Vendor::amd ? "amd" : "nvidia"; }

// WSL2's driver of /dev/dxg, which hands every call on to Windows.
inline constexpr const char* wsl_driver = "dxgkrnl";

// Adds what is known.
inline void add_to(Count& sum, Count more) {
  if (more) sum = sum.value_or(0) + *more;
}

// What a runtime sees as one device: a KFD node, a MIG instance, or an NVIDIA GPU as a whole.
struct Partition {
  std::uint64_t index = 0;
  std::optional<std::string> uuid;
  Count compute_units, dies;
  Count kfd_node, kfd_gpu_id, render_minor;
  Count gpu_instance, compute_instance;
  Count runtime_ordinal;  // On WSL2, its place in the runtime's list while no variable hides a GPU.
};

struct Identity {
  Vendor vendor = Vendor::amd;
  pci::SysfsDevice device;
  std::string name;
  std::optional<std::string> uuid, target;
  bool apu = false;
  std::vector<Partition> partitions;

  bool some_partitions_hidden = false;  // Perhaps, in a container.
  bool has_address = true;              // On WSL2 nothing may tell it, and device.address then means nothing.

  std::optional<PciAddress> address() const {
    return has_address ? std::optional(device.address) : std::nullopt;
  }
  std::string address_text(std::string_view if_none = "") const {
    return has_address ? device.address.text() : std::string(if_none);
  }
  // The sum over the partitions.
  Count compute_units() const;
};

// All the global pools that a runtime lists for a bank are the same memory, so there is one entry for them.
struct Pool {
  std::uint64_t partition = 0;
  std::string segment;  // "global" or "group"
  std::uint64_t bytes = 0;
  std::optional<bool> cpu_visible;
  std::vector<std::string> grains;
};

struct Cache {
  std::uint64_t level = 0;
  std::string kind;  // "data" or "instruction"
  std::uint64_t bytes = 0;
  Count line_bytes;
  std::uint64_t count = 0;  // In the first partition.
};

struct Ecc {
  struct Block {
    std::string name;
    Count corrected, uncorrected;
    Count deferred;  // Uncorrectable, in memory that has not been used since.
  };
  std::optional<bool> enabled;
  std::vector<Block> blocks;
  Count retired_pages;
  std::optional<Why> why = Why::unsupported;  // Set if some or all of the counts are missing.

  // Over all blocks; unknown if one is missing.
  Count total(Count Block::* kind) const;
  // Over the blocks that count them.
  Count deferred() const;
};

struct Details {
  std::optional<std::string> isa, generic_target, family;
  std::optional<std::string> sramecc;  // "on", "off" or "unsupported"
  std::optional<std::string> xnack;    // "per-process" or "unsupported"
  Count wave_size, simds_per_compute_unit, waves_per_compute_unit, shader_engines, dies, asic_revision;
  Count min_clock_hz, max_clock_hz, min_memory_clock_hz, max_memory_clock_hz, memory_bus_bits;
  std::optional<std::string> memory_vendor, compute_partition, memory_partition, driver_version;
  std::optional<MajorMinor> cuda_version;  // The newest that the driver supports.
  std::vector<Pool> pools;
  std::vector<Cache> caches;
  std::map<std::string, std::string> firmware;
  Ecc ecc;
  std::vector<std::string> notes;
};

enum class Fabric : std::uint8_t { pcie, xgmi, nvlink };
constexpr std::string_view name_of(Fabric fabric) {
  return fabric == Fabric::pcie ? "pcie" : fabric == Fabric::xgmi ? "xgmi" : "nvlink";
}

// What the vendor's driver says about the ways out of a GPU.
struct Connections {
  struct Peer {
    Fabric fabric = Fabric::pcie;
    Count links;                       // NVLinks that are up.
    Count bytes_per_second;            // KFD's figure.
    std::optional<bool> peer_to_peer;  // Whether the driver allows it.
  };
  std::map<PciAddress, Peer> peers;
  // Every XGMI link or NVLink of this GPU is accounted for, so any other GPU is reached over PCIe.
  bool complete = false;
  std::uint64_t switch_links = 0;  // NVLinks that end at an NVSwitch.

  // KFD's link from the GPU to a CPU, with its raw flags.
  struct ToCpu {
    Fabric fabric = Fabric::pcie;
    std::uint64_t flags = 0;
  };
  std::optional<ToCpu> to_cpu;
  // KFD's topology was read in full and has no node for this GPU.
  bool left_out_by_kfd = false;

  // NVML's or AMD SMI's view of the slot, for machines whose sysfs has none.
  Count pcie_generation, pcie_width, pcie_max_generation, pcie_max_width;
};

// A process as the vendor's compute driver knows it.
struct Client {
  std::uint64_t host_pid = 0;
  const char* source = "";
  Count memory_bytes, compute_units_in_use, pasid;
  std::vector<std::uint64_t> partitions;
};

// How fast a GPU runs at one moment, and what holds it back.
struct Clocks {
  // Counts of the firmware's turns: all of them, and those in which a limit held the clocks down.
  struct Residency {
    std::uint64_t turns = 0, power = 0;
    std::array<std::uint64_t, 4> thermal{};  // For each sensor that has a limit.
  };
  std::vector<Reading> dies;  // At least one. Where the GPU does not tell them apart, it stands for all.
  Reading memory, throttle_power, throttle_thermal;
  std::optional<Residency> residency;
};

// What the driver knows of wear and damage, beside the counts in Ecc.
struct Health {
  Count pages_retired;         // Or rows that were remapped, after uncorrectable errors.
  bool pages_pending = false;  // Some stay in use until the next reset.
  bool pages_unfixable = false;
  Count links_up, links_down;  // XGMI or NVLink.
  Count hive;                  // The GPUs of one hive reach each other by XGMI.
  std::map<Metric, double> critical_temperatures;
  bool narrows_when_idle = false;  // The driver itself takes lanes of the PCIe link down.
};

// For one thread at a time. Any call may block for good, and none wakes a sleeping GPU.
class Backend {
 public:
  Backend() = default;
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  virtual ~Backend() = default;

  // Fresh values, one for each metric.
  virtual void read(std::span<const Metric> metrics, std::span<Reading> readings) = 0;
  virtual Clocks clocks();
  virtual Details details() { return {}; }
  virtual Health health() { return {}; }
  virtual Connections connections(const std::vector<PciAddress>& /*other_gpus*/) { return {}; }
  virtual tl::expected<std::vector<Client>, Why> clients() { return {}; }
};

// What Backend::clocks() reads by default, and its answer from those readings.
inline constexpr std::array clock_metrics{Metric::clock_gfx, Metric::clock_memory, Metric::throttle_power,
                                          Metric::throttle_thermal};
using ClockReadings = std::array<Reading, clock_metrics.size()>;
Clocks clocks_from(const ClockReadings& readings);

struct Gpu {
  Identity identity;
  std::unique_ptr<Backend> backend;
};

// For a GPU that can tell nothing, for that reason.
std::unique_ptr<Backend> silent_backend(Why why);
// The reason for a GPU whose driver is not one that we read.
Why reason_for_driver(const std::optional<std::string>& driver);

}  // namespace keel::gpu
