#include "report/info.hpp"

namespace keel::report {
namespace {

void write_ecc(text::JsonWriter& json, const gpu::Ecc& ecc) {
  json.key("ecc").object([&] {
    json.field("enabled", ecc.enabled);
    json.field("corrected", ecc.total(&gpu::Ecc::Block::corrected));
    json.field("uncorrected", ecc.total(&gpu::Ecc::Block::uncorrected));
    json.field("deferred", ecc.deferred());
    json.field("retired_pages", ecc.retired_pages);
    if (ecc.why) json.field("why", about(*ecc.why).name);
    const auto members = [&](const gpu::Ecc::Block& block) {
      json.field("name", block.name);
      json.field("corrected", block.corrected);
      json.field("uncorrected", block.uncorrected);
      json.field("deferred", block.deferred);
    };
    json.key("blocks").objects(ecc.blocks, members, Layout::flat);
  });
}

void write_memory(text::JsonWriter& json, const gpu::Details& details) {
  json.field("memory_vendor", details.memory_vendor);
  json.field("memory_bus_bits", details.memory_bus_bits);
  json.field("min_memory_clock_hz", details.min_memory_clock_hz);
  json.field("max_memory_clock_hz", details.max_memory_clock_hz);
  json.field("memory_partition", details.memory_partition);
  const auto write_pool = [&](const gpu::Pool& pool) {
    json.field("partition", pool.partition);
    json.field("segment", pool.segment);
    json.field("bytes", pool.bytes);
    json.field("cpu_visible", pool.cpu_visible);
    json.field("grains", pool.grains);
  };
  json.key("pools").objects(details.pools, write_pool, Layout::flat);
  const auto write_cache = [&](const gpu::Cache& cache) {
    json.field("level", cache.level);
    json.field("kind", cache.kind);
    json.field("bytes", cache.bytes);
    json.field("line_bytes", cache.line_bytes);
    json.field("count", cache.count);
  };
  json.key("caches").objects(details.caches, write_cache, Layout::flat);
}

void write_description(text::JsonWriter& json, const machine::Machine& machine,
                       const machine::Description& gpu) {
  const gpu::Details& details = gpu.details;
  write_identity(json, gpu.gpu, machine[gpu.gpu]);
  json.field("revision", machine[gpu.gpu].device.revision);
  json.field("driver_version", details.driver_version);
  json.field("asleep", gpu.asleep);
  json.field("isa", details.isa);
  json.field("generic_target", details.generic_target);
  json.field("family", details.family);
  json.field("sramecc", details.sramecc);
  json.field("xnack", details.xnack);
  json.field("asic_revision", details.asic_revision);
  json.field("wave_size", details.wave_size);
  json.field("simds_per_compute_unit", details.simds_per_compute_unit);
  json.field("waves_per_compute_unit", details.waves_per_compute_unit);
  json.field("shader_engines", details.shader_engines);
  json.field("dies", details.dies);
  json.field("min_clock_hz", details.min_clock_hz);
  json.field("max_clock_hz", details.max_clock_hz);
  json.field("compute_partition", details.compute_partition);
  write_memory(json, details);
  json.key("firmware").object([&] {
    for (const auto& [name, version] : details.firmware) json.field(name, version);
  });
  json.field("numa_node", gpu.numa_node);
  json.field("cpus", gpu.cpus);
  json.field("drm_nodes", gpu.drm_nodes);
  write_ecc(json, details.ecc);
  const auto write_link = [&](const machine::Link& link) {
    json.field("gpu", link.gpu);
    json.field("pci_address", machine[link.gpu].address());
    json.field("type", link.known ? std::optional(name_of(link.peer.fabric)) : std::nullopt);
    json.field("through", link.through);
    json.field("links", link.peer.links);
    json.field("bytes_per_second", link.peer.bytes_per_second);
  };
  json.key("links").objects(gpu.links, write_link, Layout::flat);
  json.field("notes", details.notes);
}

}  // namespace

std::string info_json(const machine::Machine& machine, const std::vector<machine::Description>& gpus,
                      const std::vector<std::string>& notes) {
  return json_document(&machine, [&](text::JsonWriter& json) {
    json.key("gpus").objects(gpus,
                             [&](const machine::Description& gpu) { write_description(json, machine, gpu); });
    json.field("notes", notes);
  });
}

}  // namespace keel::report
