// Finds many phrases in one pass, in text of any length.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace keel::text {

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
constexpr bool is_letter_or_digit(char c) { return is_letter(c) || is_digit(c); }

// Only the letters, in lower case, and the digits.
std::string squeezed(std::string_view text);

// An Aho-Corasick automaton that compares text in its squeezed form and passes over colour codes. So a phrase
// is found however it was wrapped, quoted or marked up.
class PhraseFinder {
 public:
  explicit PhraseFinder(std::span<const std::string_view> phrases);

  // Carries a search from one piece of text to the next.
  struct Position {
    std::uint32_t state = 0;
    bool in_escape = false;
  };

  // Calls found(phrase, end) for each occurrence, in order. `end` is the offset after its last character.
  template <class Found>
  void search(std::string_view text, Position& position, Found found) const {
    for (std::size_t at = 0; advance(text, at, position);) {
      for (std::uint32_t next = ending_at_[position.state / width]; next != 0;
           next = also_ending_[next - 1]) {
        found(std::size_t{next - 1}, at);
      }
    }
  }

  // Where the occurrence that ends there began.
  std::size_t begin_of(std::size_t phrase, std::string_view text, std::size_t end) const;
  std::size_t length_of(std::size_t phrase) const { return lengths_[phrase]; }

 private:
  static constexpr std::uint32_t width = 37;  // Letters, digits, and all else.
  static constexpr std::uint32_t ends_a_phrase = 1U << 31U;

  // To the end of the next phrase, if there is one.
  bool advance(std::string_view text, std::size_t& at, Position& position) const;
  void link_states();

  std::vector<std::uint32_t> moves_;  // A row of `width` for each state, which is the offset of its row.
  // Lists of phrases, numbered from 1: the first for each state, and the next for each phrase.
  std::vector<std::uint32_t> ending_at_, also_ending_;
  std::vector<std::size_t> lengths_;
};

}  // namespace keel::text
