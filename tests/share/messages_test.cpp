#include "share/messages.hpp"

#include <cstring>

#include "support/unit.hpp"

namespace keel::share {
namespace {

Answer any_offer() {
  Answer answer{Standing::offered, {}, {}};
  Layout& layout = answer.layout;
  layout.kind = Kind::vmm;
  for (auto left = *rc::gen::inRange(1U, pieces_in_answer + 1); left > 0; --left) {
    answer.pieces.push_back({layout.span + *rc::gen::inRange(0U, 3U), *rc::gen::inRange(1U, 1U << 30U)});
    layout.span = answer.pieces.back().offset + answer.pieces.back().size;
  }
  layout.piece_count = *rc::gen::inRange(pieces_in_answer, most_pieces + 1);
  layout.offset = *rc::gen::inRange<std::uint64_t>(0, layout.span);
  layout.size = layout.span - layout.offset;
  layout.gpu.uuid = *rc::gen::arbitrary<std::array<char, 16>>();
  layout.handle.bytes[63] = *rc::gen::arbitrary<unsigned char>();
  return answer;
}

TEST(ShareMessages, AnOfferComesBackWholeAndNoneReachesPastItsSpan) {
  test::check_property([] {
    Answer answer = any_offer();
    RC_ASSERT(parse_answer(bytes_of(answer)) == answer);
    **rc::gen::element(&answer.layout.size, &answer.pieces.back().size, &answer.pieces.back().offset) +=
        *rc::gen::element(std::uint64_t{1}, std::uint64_t{1} << 63U);
    RC_ASSERT(!parse_answer(bytes_of(answer)));
  });
}

TEST(ShareMessages, ARuntimesOwnHandleIsNeverTakenForAToken) {
  LegacyHandle handle{};
  const Token token;
  std::memcpy(handle.bytes, &token, sizeof token);
  EXPECT_TRUE(carries_token(handle));
  handle.bytes[sizeof token + 2] = 1;  // It has a size.
  EXPECT_FALSE(carries_token(handle));
  EXPECT_FALSE(carries_token({}));
}

}  // namespace
}  // namespace keel::share
