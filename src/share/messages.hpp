// What an importer and an owner say to each other. Each question has a connection of its own, and one answer.
#pragma once

#include <optional>
#include <vector>

#include "share/terms.hpp"
#include "share/token.hpp"

namespace keel::share {

// Linux passes 253 descriptors in a message, and the importer must have room for them at once.
inline constexpr std::uint32_t pieces_in_answer = 64;
inline constexpr std::uint32_t most_pieces = 1U << 16U;
inline constexpr std::uint64_t largest_span = std::uint64_t{1} << 44U;
inline constexpr std::size_t longest_message = 2048;

Outcome<Token> parse_token(std::string_view bytes);

struct Question {
  static constexpr std::uint32_t no_pieces = UINT32_MAX;

  Token token;
  std::uint32_t first_piece = no_pieces;
};

std::string bytes_of(const Question& question);
std::optional<Question> parse_question(std::string_view bytes);

// Offsets count from the start of the allocation, or of the first mapping.
struct Layout {
  Kind kind = Kind::plain;
  GpuName gpu;
  std::uint64_t span = 0;
  std::uint64_t offset = 0, size = 0;  // Of what the owner named.
  std::uint32_t piece_count = 0;  // Mappings, each with a descriptor. Plain memory has the handle instead.
  LegacyHandle handle{};
  std::uint64_t content = 0;  // Equal in two offers of an owner that have just the same mappings.

  bool operator==(const Layout&) const = default;
};

struct Piece {
  std::uint64_t offset = 0, size = 0;

  bool operator==(const Piece&) const = default;
};

enum class Standing : std::uint8_t { offered, withdrawn, changed };

struct Answer {
  Standing standing = Standing::withdrawn;
  Layout layout;
  std::vector<Piece> pieces;

  bool operator==(const Answer&) const = default;
};

std::string bytes_of(const Answer& answer);
// Nothing unless all of it lies inside the span, with the pieces in order.
std::optional<Answer> parse_answer(std::string_view bytes);

// For a standing other than "offered".
tl::unexpected<Refusal> refusal_for(Standing standing);

}  // namespace keel::share
