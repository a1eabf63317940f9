#include "amd/kfd.hpp"

#include <algorithm>
#include <utility>

#include "base/strings.hpp"

namespace keel::amd {
namespace {

std::optional<KfdNode> read_node(host::Host& host, std::uint64_t number) {
  KfdNode node;
  node.number = number;
  node.path = formatted("{}/topology/nodes/{}", kfd_folder, number);
  auto text = host.read(node.path + "/properties");
  if (!text) return std::nullopt;
  node.properties = Properties(std::move(*text));
  node.is_gpu = node.properties.nonzero("simd_count").has_value();
  if (node.is_gpu) node.gpu_id = host.number(node.path + "/gpu_id");
  return node;
}

// A partition has no PCI function of its own: KFD puts its number in the function's bits.
void find_gpu_of(KfdNode& node, const std::vector<PciAddress>& gpus) {
  const auto location = node.properties["location_id"];
  if (!node.is_gpu || !location) return;
  PciAddress address{static_cast<std::uint32_t>(node.properties["domain"].value_or(0)),
                     static_cast<std::uint8_t>(*location >> 8U),
                     static_cast<std::uint8_t>(*location >> 3U & 31U),
                     static_cast<std::uint8_t>(*location & 7U)};
  node.partition = *location >> 28U & 15U;
  if (!std::ranges::binary_search(gpus, address)) node.partition |= std::exchange(address.function, 0);
  if (std::ranges::binary_search(gpus, address)) node.gpu = address;
}

}  // namespace

gpu::Count Properties::operator[](std::string_view key) const {
  return parse_unsigned(value_of(text_, key, ' ').value_or(""));
}

gpu::Count Properties::nonzero(std::string_view key) const {
  const gpu::Count value = (*this)[key];
  return value == 0 ? std::nullopt : value;
}

Kfd read_kfd(const std::shared_ptr<host::Host>& host, const std::vector<PciAddress>& gpus,
             Deadline deadline) {
  Kfd kfd;
  std::vector<std::uint64_t> numbers;
  for (const host::Entry& entry : host->entries(formatted("{}/topology/nodes", kfd_folder))) {
    if (const auto number = parse_unsigned(entry.name)) numbers.push_back(*number);
  }
  kfd.present = !numbers.empty();
  auto nodes = within(deadline, numbers.size(), [=](std::size_t i) { return read_node(*host, numbers[i]); });
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    if (!nodes[i] || !*nodes[i]) {
      kfd.unreadable.push_back(numbers[i]);
      continue;
    }
    KfdNode& node = kfd.nodes[numbers[i]] = std::move(**nodes[i]);
    find_gpu_of(node, gpus);
    if (node.gpu) kfd.nodes_of_gpu[*node.gpu].push_back(node.number);
  }
  for (auto& [address, of_gpu] : kfd.nodes_of_gpu) {
    std::ranges::stable_sort(of_gpu, {},
                             [&](std::uint64_t number) { return kfd.nodes.at(number).partition; });
  }
  return kfd;
}

std::vector<Properties> read_children(host::Host& host, const KfdNode& node, std::string_view folder) {
  std::vector<Properties> children;
  const std::string path = formatted("{}/{}", node.path, folder);
  for (const host::Entry& entry : host.entries(path)) {
    if (auto text = host.read(formatted("{}/{}/properties", path, entry.name))) {
      children.emplace_back(std::move(*text));
    }
  }
  return children;
}

}  // namespace keel::amd
