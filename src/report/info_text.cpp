#include <algorithm>

#include "base/strings.hpp"
#include "report/info.hpp"
#include "report/words.hpp"

namespace keel::report {
namespace {

// The parts of one line of the description. What is unknown is left out.
class Facts {
 public:
  template <class T>
  Facts& add(fmt::format_string<const T&> pattern, const std::optional<T>& value) {
    if (value) parts_.push_back(formatted(pattern, *value));
    return *this;
  }
  Facts& add(const std::string& text) {
    parts_.push_back(text);
    return *this;
  }
  void put_on(Page& page, std::string_view label) const {
    if (!parts_.empty()) page.field(formatted("  {}", label), join(parts_, ", "));
  }

 private:
  std::vector<std::string> parts_;
};

std::optional<std::string> in_unit(gpu::Count value, std::string_view unit) {
  return value ? std::optional(quantity(static_cast<double>(*value), unit)) : std::nullopt;
}

void put_lines(Page& page, std::string_view label, const std::vector<std::string>& lines) {
  for (const std::string& line : lines) {
    page.field(&line == lines.data() ? formatted("  {}", label) : "", line);
  }
}

void put_compute(Page& page, const gpu::Identity& gpu, const gpu::Details& details) {
  Facts()
      .add(gpu.target.value_or("unknown"))
      .add("{}", details.family)
      .add("also runs {}", details.generic_target)
      .put_on(page, "Target");
  if (details.isa != gpu.target) Facts().add("{}", details.isa).put_on(page, "ISA");
  Facts().add("sramecc {}", details.sramecc).add("xnack {}", details.xnack).put_on(page, "Features");
  Facts()
      .add(gpu.compute_units() ? formatted("{}", *gpu.compute_units()) : "unknown")
      .add("{} SIMDs each", details.simds_per_compute_unit)
      .add("in {} shader engines", details.shader_engines > 1U ? details.shader_engines : std::nullopt)
      .add("on {} dies", details.dies > 1U ? details.dies : std::nullopt)
      .put_on(page, "Compute units");
  Facts()
      .add("{}", details.wave_size)
      .add("up to {} waves per unit", details.waves_per_compute_unit)
      .put_on(page, "Wave size");
  Facts()
      .add("shader {}", in_unit(details.max_clock_hz, "Hz"))
      .add("memory {}", in_unit(details.max_memory_clock_hz, "Hz"))
      .put_on(page, "Highest clocks");
}

void put_memory(Page& page, const gpu::Identity& gpu, const gpu::Details& details) {
  Facts()
      .add("{}-bit bus", details.memory_bus_bits)
      .add("made by {}", details.memory_vendor)
      .add("mode {}", details.memory_partition)
      .put_on(page, "Memory");
  Groups pools;
  for (const gpu::Pool& pool : details.pools) {
    std::string text = formatted("{} {}", pool.segment, byte_size(static_cast<double>(pool.bytes)));
    if (!pool.grains.empty()) text += formatted(" ({})", join(pool.grains, ", "));
    if (pool.cpu_visible == true) text += ", CPU-visible";
    add_to_group(pools, text, pool.partition);
  }
  std::vector<std::string> lines;
  for (const auto& [text, partitions] : pools) {
    lines.push_back(gpu.partitions.size() > 1 ? formatted("{}, in partition {}", text, ranges(partitions))
                                              : text);
  }
  put_lines(page, "Pools", lines);
  lines.clear();
  for (const gpu::Cache& cache : details.caches) {
    lines.push_back(formatted("L{} {}: {} x {}{}{}", cache.level, cache.kind, cache.count,
                              byte_size(static_cast<double>(cache.bytes)),
                              cache.line_bytes ? formatted(", {} B lines", *cache.line_bytes) : "",
                              gpu.partitions.size() > 1 ? ", per partition" : ""));
  }
  put_lines(page, "Caches", lines);
}

void put_partitions(Page& page, const gpu::Identity& gpu, const gpu::Details& details) {
  std::vector<std::string> lines;
  if (details.compute_partition) lines.push_back("mode " + *details.compute_partition);
  for (const gpu::Partition& part : gpu.partitions) {
    if (!part.kfd_node && !part.gpu_instance) continue;
    std::string line = formatted("{}:", part.index);
    if (part.compute_units) line += formatted(" {} units,", *part.compute_units);
    if (part.kfd_node) line += formatted(" KFD node {},", *part.kfd_node);
    if (part.render_minor) line += formatted(" renderD{},", *part.render_minor);
    if (part.uuid && part.uuid != gpu.uuid) line += formatted(" {},", *part.uuid);
    line.pop_back();
    lines.push_back(line);
  }
  put_lines(page, "Partitions", lines);
}

void put_ecc(Page& page, const gpu::Ecc& ecc) {
  Facts facts;
  if (ecc.enabled) facts.add(*ecc.enabled ? "on" : "off");
  facts.add("{} corrected", ecc.total(&gpu::Ecc::Block::corrected))
      .add("{} uncorrected", ecc.total(&gpu::Ecc::Block::uncorrected))
      .add("{} deferred", ecc.deferred())
      .add("{} pages retired", ecc.retired_pages);
  if (ecc.why && ecc.enabled != false) {
    facts.add(formatted("{} counts: {}", ecc.blocks.empty() ? "no" : "incomplete", about(*ecc.why).text));
  }
  facts.put_on(page, "ECC");
  for (const gpu::Ecc::Block& block : ecc.blocks) {
    if (ecc.blocks.size() < 2 || (block.corrected.value_or(0) == 0 && block.uncorrected.value_or(0) == 0)) {
      continue;
    }
    Facts()
        .add("in " + block.name)
        .add("{} corrected", block.corrected)
        .add("{} uncorrected", block.uncorrected)
        .put_on(page, "");
  }
}

std::string link_in_words(const machine::Link& link) {
  if (!link.known) return "unknown";
  const gpu::Fabric fabric = link.peer.fabric;
  std::string text = fabric == gpu::Fabric::pcie ? "PCIe" : fabric == gpu::Fabric::xgmi ? "XGMI" : "NVLink";
  if (link.peer.links) text += formatted(" x{}", *link.peer.links);
  if (link.through == "sockets") return text + ", across NUMA nodes";
  if (link.through) {
    return text + (link.through == "cpu"        ? ", through the CPU"
                   : link.through == "nvswitch" ? ", through NVSwitch"
                                                : ", through a " + *link.through);
  }
  const gpu::Count speed = link.peer.bytes_per_second;
  return speed ? formatted("{}, {} GB/s", text, decimal(static_cast<double>(*speed) / 1e9, 1)) : text;
}

void put_description(Page& page, const gpu::Identity& gpu, const machine::Description& description) {
  const gpu::Details& details = description.details;
  put_heading(page, description.gpu, gpu);
  Facts()
      .add(gpu.device.id ? gpu.device.id->text() : "unknown")
      .add("revision {:02x}", gpu.device.revision)
      .add("ASIC revision {}", details.asic_revision)
      .put_on(page, "PCI id");
  Facts()
      .add(gpu.device.driver.value_or("none"))
      .add("version {}", details.driver_version)
      .put_on(page, "Driver");
  Facts().add(gpu.uuid.value_or("unknown")).put_on(page, "UUID");
  put_compute(page, gpu, details);
  put_memory(page, gpu, details);
  put_partitions(page, gpu, details);
  Facts firmware;
  for (const auto& [name, version] : details.firmware) firmware.add(formatted("{}={}", name, version));
  firmware.put_on(page, "Firmware");
  Facts()
      .add(description.numa_node ? formatted("{}", *description.numa_node) : "none reported")
      .add("near CPUs {}", description.cpus)
      .put_on(page, "NUMA node");
  if (!description.drm_nodes.empty()) {
    Facts().add(join(description.drm_nodes, ", ")).put_on(page, "DRM nodes");
  }
  put_ecc(page, details.ecc);

  Groups links;
  for (const machine::Link& link : description.links) add_to_group(links, link_in_words(link), link.gpu);
  std::vector<std::string> lines;
  for (const auto& [text, gpus] : links) lines.push_back(formatted("{}: {}", gpus_named(gpus), text));
  put_lines(page, "Links", lines);

  lines = details.notes;
  if (description.asleep) lines.emplace_back("The GPU is asleep. What would have woken it was left out.");
  put_lines(page, "Notes", lines);
}

}  // namespace

std::string info_text(const machine::Machine& machine, const std::vector<machine::Description>& gpus,
                      bool colour) {
  Page page = page_about(machine, colour);
  for (const machine::Description& description : gpus) {
    if (&description != gpus.data()) page.line();
    put_description(page, machine[description.gpu], description);
  }
  return page.text();
}

}  // namespace keel::report
