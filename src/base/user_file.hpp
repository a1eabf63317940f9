// Files that the user names on a command line. "-" is standard input or output.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "base/descriptor.hpp"
#include "base/error.hpp"

namespace keel {

// How to call the file in a message.
std::string input_name(const std::string& path);

Result<Descriptor> open_input(const std::string& path);
Result<std::string> read_input(const std::string& path, std::size_t limit);

// Either the whole of `bytes` appears under `path`, or what was there stays. A link is followed, and
// a device or pipe is written to, not replaced.
Result<void> write_output(const std::string& path, std::string_view bytes);

// Whether write_output could work, found out before there is anything to lose. It leaves nothing behind.
Result<void> check_output(const std::string& path);

}  // namespace keel
