#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace keel::text {

// The bytes that the output of xxd, hexdump or od may stand for. A dump does not say its byte order or the
// base of its numbers, so there can be several; the caller knows which makes sense. Lines of prose are passed
// over. There is none if the offsets show a gap, or if "*" stands for lines that no offset counts.
std::vector<std::string> meanings_of_dump(std::string_view text);

}  // namespace keel::text
