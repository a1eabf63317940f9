// The drawing of `lspci -t`.
#pragma once

#include <optional>
#include <vector>

#include "pci/topology.hpp"
#include "text/paste.hpp"

namespace keel::pci {

// Takes a paste's lines in order. It goes by columns where they survived, and else by the bars at the left.
class TreeReader {
 public:
  // The devices on the line, or nothing if it is no part of a tree. `sequel` is the line after it, which
  // holds the rest of the name if the tree was wrapped.
  std::optional<std::vector<Device>> read(const text::PastedLine& line, std::string_view sequel);

  // Whether a branch came without the tree's first line, and was taken to be on bus 00.
  bool assumed_root() const { return assumed_root_; }

 private:
  struct Bus {
    std::uint32_t domain = 0;
    std::uint8_t number = 0;
    bool root = false;
  };
  // A fork whose last branch has not come yet.
  struct Fork {
    std::size_t column = 0;
    std::optional<Bus> bus;
  };

  std::optional<Bus> resume_fork(std::size_t column, std::size_t bars, bool last, bool to_bridge);
  std::vector<Device> read_branch(std::string_view& rest, std::size_t end_column, std::optional<Bus> bus);

  std::vector<Fork> forks_;
  std::size_t carried_bars_ = 0;
  bool saw_root_ = false;
  bool assumed_root_ = false;
  bool ends_in_device_ = false;
};

}  // namespace keel::pci
