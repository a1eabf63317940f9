#include "share/messages.hpp"
#include "target.hpp"

void fuzz(std::string_view bytes) {
  using namespace keel::share;
  if (const auto question = parse_question(bytes)) require(bytes_of(*question) == bytes);
  const auto answer = parse_answer(bytes);
  if (!answer) return;
  require(parse_answer(bytes_of(*answer)) == answer);
  for (const Piece& piece : answer->pieces) {
    require(piece.size > 0 && piece.offset < piece.offset + piece.size &&
            piece.offset + piece.size <= answer->layout.span);
  }
}
