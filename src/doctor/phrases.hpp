// The table of data/doctor_signs.tsv, ready to search with.
#pragma once

#include <vector>

#include "doctor/signs.hpp"
#include "text/phrase_finder.hpp"

namespace keel::doctor {

struct Phrase {
  Sign sign = Sign::trouble;
  std::string_view text, with, unless, value;
};

struct PhraseBook {
  std::vector<Phrase> phrases;
  text::PhraseFinder finder;  // Its numbers are places in `phrases`.
};

// Made at the first call.
const PhraseBook& phrase_book();

}  // namespace keel::doctor
