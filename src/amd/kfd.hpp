// The compute driver's view of the machine, in /sys/class/kfd. Reading it never touches a GPU.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/deadline.hpp"
#include "gpu/backend.hpp"

namespace keel::amd {

inline constexpr std::string_view kfd_folder = "sys/class/kfd/kfd";

// Lines of a name and a decimal number. Keys come and go between kernels.
class Properties {
 public:
  Properties() = default;
  explicit Properties(std::string text) : text_(std::move(text)) {}

  gpu::Count operator[](std::string_view key) const;
  // For the many keys where 0 stands for "not known".
  gpu::Count nonzero(std::string_view key) const;

 private:
  std::string text_;
};

struct KfdNode {
  std::uint64_t number = 0;
  std::string path;
  Properties properties;
  gpu::Count gpu_id;
  bool is_gpu = false;
  std::optional<PciAddress> gpu;  // The PCI device that it is a part of.
  std::uint64_t partition = 0;
};

struct Kfd {
  bool present = false;
  std::map<std::uint64_t, KfdNode> nodes;
  // A container may list the nodes of GPUs that it was not given, but not read them.
  std::vector<std::uint64_t> unreadable;
  std::map<PciAddress, std::vector<std::uint64_t>> nodes_of_gpu;  // In the order of the partitions.
};

// `gpus` is sorted.
Kfd read_kfd(const std::shared_ptr<host::Host>& host, const std::vector<PciAddress>& gpus, Deadline deadline);

// The properties of each numbered entry in one of a node's folders, such as "caches".
std::vector<Properties> read_children(host::Host& host, const KfdNode& node, std::string_view folder);

}  // namespace keel::amd
