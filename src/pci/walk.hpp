// Whether the registers on the way from a device to its root port let atomics pass, by the rules of Linux's
// pci_enable_atomic_ops_to_root() for 32 and 64 bits.
#pragma once

#include <array>
#include <vector>

#include "pci/topology.hpp"

namespace keel::pci {

enum class Answer : std::uint8_t { yes, no, unknown };
constexpr std::string_view name_of(Answer answer) {
  return std::array<std::string_view, 3>{"yes", "no", "unknown"}[static_cast<std::size_t>(answer)];
}
constexpr Answer answer_of(bool truth) { return truth ? Answer::yes : Answer::no; }

enum class Fault : std::uint8_t {
  no_completer,
  no_routing,
  egress_blocked,
  neither,
  not_pcie,
  virtual_function
};
constexpr std::string_view name_of(Fault fault) {
  return std::array<std::string_view, 6>{
      "root-no-completer",       "no-routing", "egress-blocked",
      "no-routing-or-completer", "not-pcie",   "virtual-function"}[static_cast<std::size_t>(fault)];
}

// Why a walk has no answer.
enum class Gap : std::uint8_t {
  no_root_port,
  bridges_missing,
  not_shown,
  denied,
  not_printed,
  asleep,
  timed_out
};
constexpr std::string_view name_of(Gap gap) {
  return std::array<std::string_view, 7>{
      "no-root-port", "bridges-missing", "capabilities-not-shown", "needs-root", "atomic-fields-not-printed",
      "asleep",       "timed-out"}[static_cast<std::size_t>(gap)];
}

struct Hop {
  Device device;
  std::optional<PortType> type;  // From its registers, else from its place in the tree.
  bool gap_below = false;        // Bridges between it and the hop before are not shown.
  Answer passes = Answer::unknown;
  std::optional<Fault> fault;
};

struct Path {
  std::vector<Hop> hops;  // Nearest the device first.
  bool reaches_top = false;
  std::optional<Fault> own_fault;
  Answer atomics = Answer::unknown;
  std::optional<Gap> gap;

  bool whole() const;
};

// One port, judged alone.
Hop judge_port(const Device& port, std::optional<PortType> type);
// What a port is, as far as its registers or its bus show that.
std::optional<PortType> type_of_port(const Topology& topology, const Device& port);

Path walk(const Topology& topology, const Device& device);

}  // namespace keel::pci
