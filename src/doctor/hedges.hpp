// Tells what a writer reports from what they deny, suggest or ask about. For English.
#pragma once

#include <string>
#include <string_view>

namespace keel::doctor {

// Words in lower case, each with a space on either side: " i dont get it ". Apostrophes are dropped.
std::string spaced_words(std::string_view text);
// Whether such words hold one of the phrases, which are separated by |.
bool has_phrase(std::string_view words, std::string_view phrases);

// Of a phrase, given the rest of its line.
bool is_hedged(std::string_view before, std::string_view after);
// The same for a variable's value, which may also be an instruction or a past experiment.
bool is_mere_try(std::string_view before);
// Whether the lines that this one introduces are an example: "If you see this:".
bool introduces_example(std::string_view line);

}  // namespace keel::doctor
