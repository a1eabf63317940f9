#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace keel::text {

// The bytes behind the output of xxd, `xxd -p`, hexdump, `hexdump -C` or od (with -x or -t x1). Lines of
// prose around it are passed over. Gives nothing if there is no dump, or if its offsets show a gap.
std::optional<std::string> bytes_of_hex_dump(std::string_view text);

}  // namespace keel::text
