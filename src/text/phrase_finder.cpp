#include "text/phrase_finder.hpp"

namespace keel::text {
namespace {

constexpr auto columns_of_bytes = [] {
  std::array<std::uint8_t, 256> columns{};
  for (std::uint8_t i = 0; i < 26; ++i) columns['a' + i] = columns['A' + i] = i + 1U;
  for (std::uint8_t i = 0; i < 10; ++i) columns['0' + i] = i + 27U;
  return columns;
}();

std::uint32_t column_of(char c) { return columns_of_bytes[static_cast<unsigned char>(c)]; }

}  // namespace

std::string squeezed(std::string_view text) {
  std::string out;
  for (const char c : text) {
    if (is_letter_or_digit(c)) out += static_cast<char>(c | 0x20);
  }
  return out;
}

PhraseFinder::PhraseFinder(std::span<const std::string_view> phrases) : moves_(width), ending_at_(1) {
  std::size_t letters = 1;
  for (const std::string_view phrase : phrases) letters += phrase.size();
  moves_.reserve(letters * width);
  for (const std::string_view phrase : phrases) {
    std::uint32_t state = 0;
    std::size_t& length = lengths_.emplace_back();
    for (const char c : phrase) {
      if (column_of(c) == 0) continue;
      ++length;
      if (moves_[state + column_of(c)] == 0) {
        moves_[state + column_of(c)] = static_cast<std::uint32_t>(moves_.size());
        moves_.resize(moves_.size() + width);
        ending_at_.push_back(0);
      }
      state = moves_[state + column_of(c)];
    }
    also_ending_.push_back(ending_at_[state / width]);
    if (state != 0) ending_at_[state / width] = static_cast<std::uint32_t>(also_ending_.size());
  }
  link_states();
}

// Breadth first, so that the state of a text's longest known ending is complete before it is needed.
void PhraseFinder::link_states() {
  std::vector<std::pair<std::uint32_t, std::uint32_t>> queue{{0, 0}};  // A state, and that of its ending.
  for (std::size_t i = 0; i < queue.size(); ++i) {
    const auto [state, ending] = queue[i];
    moves_[state] = state;
    for (std::uint32_t column = 1; column < width; ++column) {
      std::uint32_t& move = moves_[state + column];
      const std::uint32_t shorter = state == 0 ? 0 : moves_[ending + column];
      if (move == 0) {
        move = shorter;
        continue;
      }
      queue.emplace_back(move, shorter & ~ends_a_phrase);
      std::uint32_t* last = &ending_at_[move / width];
      while (*last != 0) last = &also_ending_[*last - 1];
      *last = ending_at_[(shorter & ~ends_a_phrase) / width];
      if (ending_at_[move / width] != 0) move |= ends_a_phrase;
    }
  }
}

bool PhraseFinder::advance(std::string_view text, std::size_t& at, Position& position) const {
  const std::uint32_t* const moves = moves_.data();
  std::size_t i = at;
  std::size_t state = position.state;
  while (i < text.size() && state < ends_a_phrase) {
    if (position.in_escape) {  // "[1;31" and then a letter.
      const char c = text[i++];
      position.in_escape = c == '[' || c == ';' || is_digit(c);
      continue;
    }
    while (i < text.size() && state < ends_a_phrase) {
      const char c = text[i++];
      if (c == '\x1b') [[unlikely]] {
        position.in_escape = true;
        break;
      }
      state = (moves + column_of(c))[state];
    }
  }
  at = i;
  position.state = static_cast<std::uint32_t>(state) & ~ends_a_phrase;
  return state >= ends_a_phrase;
}

std::size_t PhraseFinder::begin_of(std::size_t phrase, std::string_view text, std::size_t end) const {
  for (std::size_t left = lengths_[phrase]; left > 0 && end > 0;) {
    left -= is_letter_or_digit(text[--end]) ? 1U : 0U;
  }
  return end;
}

}  // namespace keel::text
