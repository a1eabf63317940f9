// Where this program runs, as far as the machine shows it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "machine/machine.hpp"

namespace keel::machine {

// Whether process numbers here differ from the kernel's own.
bool in_pid_namespace(host::Host& host);
bool in_container(host::Host& host);
bool in_wsl(host::Host& host);
// An empty dev/ in a folder or recording says nothing about the machine's.
bool shows_device_files(host::Host& host);
// "QEMU", "VMware"; nothing on bare metal or where it does not show.
std::optional<std::string> hypervisor(host::Host& host);

// For a machine without GPUs: why, in sentences, likeliest first.
std::vector<std::string> explain_absence(const Machine& machine);

}  // namespace keel::machine
