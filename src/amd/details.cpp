#include "amd/details.hpp"

#include <algorithm>
#include <tuple>

#include "base/strings.hpp"
#include "catalog/targets.hpp"

namespace keel::amd {
namespace {

using gpu::Count;
using gpu::Details;

Count times(Count a, Count b) { return a && b ? Count(*a * *b) : std::nullopt; }

void add_pools(Details& details, host::Host& host, const KfdNode& node, std::string_view target) {
  for (const Properties& bank : read_children(host, node, "mem_banks")) {
    const std::uint64_t heap = bank["heap_type"].value_or(0);
    const Count bytes = bank.nonzero("size_in_bytes");
    if ((heap != 1 && heap != 2) || !bytes) continue;
    gpu::Pool pool{node.partition, "global", *bytes, heap == 1, {"coarse"}};
    if (!target.starts_with("gfx120")) pool.grains.emplace_back("extended fine");
    if (node.properties.nonzero("hive_id")) pool.grains.emplace_back("fine");
    details.pools.push_back(std::move(pool));
    details.memory_bus_bits = bank.nonzero("width");
    details.max_memory_clock_hz = times(bank.nonzero("mem_clk_max"), 1'000'000);
  }
  if (const Count bytes = times(node.properties.nonzero("lds_size_in_kb"), 1024)) {
    details.pools.push_back({node.partition, "group", *bytes, false, {}});
  }
}

std::vector<gpu::Cache> read_caches(host::Host& host, const KfdNode& node) {
  constexpr std::uint64_t holds_instructions = 2;
  constexpr std::uint64_t of_a_cpu = 4;
  std::map<std::tuple<std::uint64_t, std::string, std::uint64_t, Count>, std::uint64_t> counts;
  for (const Properties& cache : read_children(host, node, "caches")) {
    const std::uint64_t type = cache["type"].value_or(0);
    const Count level = cache.nonzero("level");
    const Count bytes = times(cache.nonzero("size"), 1024);
    if (!level || !bytes || (type & of_a_cpu) != 0) continue;
    ++counts[{*level, (type & holds_instructions) != 0 ? "instruction" : "data", *bytes,
              cache.nonzero("cache_line_size")}];
  }
  std::vector<gpu::Cache> caches;
  caches.reserve(counts.size());
  for (const auto& [key, count] : counts) {
    caches.push_back({std::get<0>(key), std::get<1>(key), std::get<2>(key), std::get<3>(key), count});
  }
  return caches;
}

void describe_nodes(Details& details, host::Host& host, const Kfd& kfd, const gpu::Identity& gpu) {
  for (const gpu::Partition& partition : gpu.partitions) {
    const KfdNode& node = kfd.nodes.at(partition.kfd_node.value());
    const Properties& properties = node.properties;
    add_pools(details, host, node, gpu.target.value_or(""));
    const Count arrays = properties.nonzero("array_count");
    if (const Count per_engine = properties.nonzero("simd_arrays_per_engine"); arrays && per_engine) {
      gpu::add_to(details.shader_engines, *arrays / *per_engine);
    }
    gpu::add_to(details.dies, properties.nonzero("num_xcc"));
    if (&partition != gpu.partitions.data()) continue;

    details.wave_size = properties.nonzero("wave_front_size");
    details.simds_per_compute_unit = properties.nonzero("simd_per_cu");
    details.waves_per_compute_unit =
        times(properties.nonzero("max_waves_per_simd"), details.simds_per_compute_unit);
    details.max_clock_hz = times(properties.nonzero("max_engine_clk_fcompute"), 1'000'000);
    if (const Count capability = properties["capability"]) details.asic_revision = *capability >> 22U & 15U;
    details.caches = read_caches(host, node);
    for (const auto& [name, key] : {std::pair{"mec", "fw_version"}, std::pair{"sdma", "sdma_fw_version"}}) {
      if (const Count version = properties.nonzero(key)) {
        details.firmware[name] = formatted("0x{:08x}", *version);
      }
    }
  }
}

void add_firmware(Details& details, host::Host& host, gpu::Visit& visit, const std::string& path) {
  constexpr std::string_view suffix = "_fw_version";
  for (const host::Entry& entry : host.entries(path + "/fw_version")) {
    if (!entry.name.ends_with(suffix)) continue;
    // Blocks that the chip lacks have version 0.
    const auto version = visit.text(path + "/fw_version/" + entry.name);
    if (version && parse_hex(*version).value_or(0) != 0) {
      details.firmware[entry.name.substr(0, entry.name.size() - suffix.size())] = *version;
    }
  }
}

gpu::Ecc read_ecc(host::Host& host, gpu::Visit& visit, const std::string& path) {
  constexpr std::string_view suffix = "_err_count";
  gpu::Ecc ecc;
  ecc.why.reset();
  for (const host::Entry& entry : host.entries(path + "/ras")) {
    // With the newer error architecture (ACA), "aca_umc" takes the place of "umc_err_count".
    const bool aca = entry.name.starts_with("aca_");
    if (!aca && !entry.name.ends_with(suffix)) continue;
    const std::string block =
        aca ? entry.name.substr(4) : entry.name.substr(0, entry.name.size() - suffix.size());
    if (std::ranges::count(ecc.blocks, block, &gpu::Ecc::Block::name) > 0) continue;
    const auto text = visit.text(path + "/ras/" + entry.name);
    const auto count = [&](std::string_view key) {
      return text ? parse_unsigned(value_of(*text, key, ':').value_or("")) : std::nullopt;
    };
    if (count("ce") || count("ue")) {
      ecc.blocks.push_back({block, count("ce"), count("ue"), count("de")});
      ecc.enabled = true;
    } else {
      ecc.why = text ? Why::read_failed : text.error();  // "Query currently inaccessible"
    }
  }
  if (ecc.blocks.empty() && !ecc.why) ecc.why = Why::unsupported;
  if (const auto pages = visit.text(path + "/ras/gpu_vram_bad_pages")) {
    ecc.retired_pages = split(*pages, '\n').size();
  }
  return ecc;
}

void add_notes(Details& details, host::Host& host, const Kfd& kfd, const gpu::Identity& gpu) {
  if (gpu.partitions.empty()) {
    details.notes.emplace_back(
        gpu.device.driver != "amdgpu" ? "ROCm needs the amdgpu driver, so compute details are unknown."
        : !kfd.present                ? "There is no KFD topology here, so compute details are unknown."
        : kfd.unreadable.empty()
            ? "KFD has no node for this GPU, so ROCm cannot use it. `gpukeel pcie` may say why."
            : "KFD's node for this GPU cannot be read. A container sees only the GPUs it was given.");
  } else if (gpu.some_partitions_hidden) {
    details.notes.emplace_back("Some KFD nodes cannot be read, so this GPU may have more partitions.");
  }
  if (const auto version = host.variable("HSA_OVERRIDE_GFX_VERSION")) {
    details.notes.push_back(formatted(
        "HSA_OVERRIDE_GFX_VERSION={} is set, so ROCm may report another target than the hardware's.",
        *version));
  }
  if (const auto mode = host.variable("HSA_XNACK"); mode && details.xnack == "per-process") {
    details.notes.push_back(
        formatted("HSA_XNACK={} is set; it asks for that xnack mode in each process.", *mode));
  }
}

}  // namespace

void describe_target(Details& details, const std::string& name, Count capability) {
  details.isa = "amdgcn-amd-amdhsa--" + name;
  const auto target = catalog::find_target(name);
  if (!target) return;
  details.family = target->family;
  if (!target->generic.empty()) details.generic_target = target->generic;
  // xnack is chosen by each process, so it has no place in the GPU's own name.
  if (target->has_xnack) details.xnack = *target->has_xnack ? "per-process" : "unsupported";
  if (target->has_sramecc == false) details.sramecc = "unsupported";
  if (target->has_sramecc == true && capability) {
    const bool on = (*capability >> 26U & 1U) != 0;
    details.sramecc = on ? "on" : "off";
    *details.isa += on ? ":sramecc+" : ":sramecc-";
  }
}

Details read_details(host::Host& host, gpu::Visit& visit, const Kfd& kfd, const gpu::Identity& gpu) {
  Details details;
  const std::string& path = gpu.device.path;
  const auto word = [&](std::string_view name) -> std::optional<std::string> {
    const std::string text = visit.text(formatted("{}/{}", path, name)).value_or("");
    return text.empty() || lower_case(text) == "unknown" ? std::nullopt : std::optional(text);
  };
  if (gpu.target) {
    const auto first = gpu.partitions.empty() ? std::nullopt : gpu.partitions.front().kfd_node;
    describe_target(details, *gpu.target,
                    first ? kfd.nodes.at(*first).properties["capability"] : std::nullopt);
  }
  describe_nodes(details, host, kfd, gpu);
  // "0: 500Mhz *". Some chips put a line "S:" for deep sleep before it.
  const auto lowest_level = [&](std::string_view name) {
    const std::string levels = word(name).value_or("");
    const std::string_view level = value_of(levels, "0", ':').value_or("");
    return times(parse_unsigned(level.substr(0, level.find_first_of("Mm"))), 1'000'000);
  };
  details.min_clock_hz = lowest_level("pp_dpm_sclk");
  details.min_memory_clock_hz = lowest_level("pp_dpm_mclk");
  details.memory_vendor = word("mem_info_vram_vendor");
  details.compute_partition = word("current_compute_partition");
  details.memory_partition = word("current_memory_partition");
  if (const auto version = word("vbios_version")) details.firmware["vbios"] = *version;
  add_firmware(details, host, visit, path);
  details.ecc = read_ecc(host, visit, path);
  // Only AMD's packaged driver has a version of its own.
  if (gpu.device.driver == "amdgpu") details.driver_version = host.text("sys/module/amdgpu/version");
  add_notes(details, host, kfd, gpu);
  return details;
}

}  // namespace keel::amd
