// Keeps of a text of any length what the doctor could use, in bounded memory and one pass.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "text/phrase_finder.hpp"

namespace keel::doctor {

// A text up to this size is kept whole. It is far above the longest issue page.
inline constexpr std::size_t largest_whole_text = std::size_t{1} << 20U;

struct Excerpt {
  std::size_t line = 1;  // Of its beginning.
  std::string text;
};

struct Paste {
  std::string name;
  std::vector<Excerpt> excerpts;
  bool is_prose = true;  // Otherwise only programs wrote it, so nothing in it is negated or suggested.
};

// Of a longer text it keeps both ends, and the lines around each phrase: its first few different uses, and
// its last.
class Sieve {
 public:
  void add(std::string_view bytes);
  std::vector<Excerpt> finish();

 private:
  using Kept = std::pair<std::uint64_t, Excerpt>;  // With its offset.
  struct Uses {
    std::vector<std::size_t> hashes;
    std::size_t last_end = 0;  // In the buffer; 0 if it has not occurred since the last sifting.
    Kept last;
  };

  void decode(bool at_end);
  void sift(bool at_end);
  std::vector<Excerpt> joined();

  std::string undecoded_, buffer_;
  bool knows_encoding_ = false;
  std::optional<bool> big_endian_;  // Set for UTF-16.
  std::uint64_t offset_ = 0;        // Of the buffer in the text.
  std::size_t line_ = 1, searched_ = 0, kept_bytes_ = 0;
  text::PhraseFinder::Position position_;
  std::vector<Uses> uses_;
  std::vector<Kept> kept_;
};

}  // namespace keel::doctor
