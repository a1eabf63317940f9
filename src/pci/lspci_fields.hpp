// What lspci prints about one device, in any of its versions.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "pci/topology.hpp"

namespace keel::pci {

struct Heading {
  std::string_view place;  // An address, or with -P and -PP several, joined by "/".
  Role role = Role::unknown;
  std::string_view description;
};

// "03:00.0 VGA compatible controller [0300]: ...". That of a GPU or a bridge may follow other words.
std::optional<Heading> heading_in(std::string_view line);

// Fills in the vendor, id, revision and name from what follows the class or a branch of the tree.
void read_description(Device& device, std::string_view description);

// The lines below a heading, with all white space removed. That undoes any wrapping and indentation.
Device read_fields(std::string_view squeezed);

}  // namespace keel::pci
