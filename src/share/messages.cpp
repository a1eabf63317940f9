#include "share/messages.hpp"

#include <cstring>

#include "base/byte_reader.hpp"

namespace keel::share {
namespace {

constexpr std::size_t gpu_at = 32, handle_at = 64, content_at = 128, pieces_at = 136, piece_bytes = 16;
static_assert(pieces_at + pieces_in_answer * piece_bytes <= longest_message);

void append_number(std::string& bytes, std::uint64_t number, std::size_t width) {
  for (std::size_t i = 0; i < width; ++i) bytes += static_cast<char>(number >> (8 * i));
}

template <class Plain>
void append_bytes(std::string& bytes, const Plain& value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

bool lies_within(std::uint64_t offset, std::uint64_t size, std::uint64_t span) {
  return size > 0 && offset < span && size <= span - offset;
}

bool makes_sense(const Answer& answer) {
  const Layout& layout = answer.layout;
  const bool fits_kind = layout.kind == Kind::vmm ? layout.piece_count > 0
                                                  : layout.kind == Kind::plain && layout.piece_count == 0;
  if (!fits_kind || layout.piece_count > most_pieces || answer.pieces.size() > layout.piece_count ||
      layout.span > largest_span || !lies_within(layout.offset, layout.size, layout.span)) {
    return false;
  }
  std::uint64_t end = 0;
  for (const Piece& piece : answer.pieces) {
    if (piece.offset < end || !lies_within(piece.offset, piece.size, layout.span)) return false;
    end = piece.offset + piece.size;
  }
  return true;
}

}  // namespace

Outcome<Token> parse_token(std::string_view bytes) {
  Token token;
  if (bytes.size() != sizeof token || !bytes.starts_with({token.mark, sizeof token.mark})) {
    return refuse(Fault::bad_message, "these bytes are no token of gpukeel's");
  }
  std::memcpy(&token, bytes.data(), sizeof token);
  if (token.version != Token::this_version || token.family > static_cast<unsigned>(Family::cuda)) {
    return refuse(Fault::bad_message, "the token is damaged, or from a later gpukeel than this one");
  }
  return token;
}

std::string bytes_of(const Question& question) {
  std::string bytes;
  append_bytes(bytes, question.token);
  append_number(bytes, question.first_piece, 4);
  return bytes;
}

std::optional<Question> parse_question(std::string_view bytes) {
  const auto token = parse_token(bytes.substr(0, sizeof(Token)));
  if (!token || bytes.size() != sizeof(Token) + 4) return std::nullopt;
  return Question{*token, static_cast<std::uint32_t>(ByteReader(bytes).or_zero(sizeof(Token), 4))};
}

std::string bytes_of(const Answer& answer) {
  std::string bytes(1, static_cast<char>(answer.standing));
  if (answer.standing != Standing::offered) return bytes;
  const Layout& layout = answer.layout;
  append_number(bytes, static_cast<std::uint64_t>(layout.kind), 3);
  append_number(bytes, layout.piece_count, 4);
  for (const std::uint64_t number : {layout.span, layout.offset, layout.size}) {
    append_number(bytes, number, 8);
  }
  append_bytes(bytes, layout.gpu);
  append_bytes(bytes, layout.handle);
  append_number(bytes, layout.content, 8);
  for (const Piece& piece : answer.pieces) {
    append_number(bytes, piece.offset, 8);
    append_number(bytes, piece.size, 8);
  }
  return bytes;
}

std::optional<Answer> parse_answer(std::string_view bytes) {
  const ByteReader reader(bytes);
  Answer answer;
  answer.standing = static_cast<Standing>(reader.or_zero(0, 1));
  if (answer.standing == Standing::withdrawn || answer.standing == Standing::changed) return answer;
  if (answer.standing != Standing::offered || bytes.size() < pieces_at ||
      (bytes.size() - pieces_at) % piece_bytes != 0 ||
      bytes.size() > pieces_at + pieces_in_answer * piece_bytes) {
    return std::nullopt;
  }
  Layout& layout = answer.layout;
  layout.kind = static_cast<Kind>(reader.or_zero(1, 1));
  layout.piece_count = static_cast<std::uint32_t>(reader.or_zero(4, 4));
  layout.span = reader.or_zero(8, 8);
  layout.offset = reader.or_zero(16, 8);
  layout.size = reader.or_zero(24, 8);
  layout.content = reader.or_zero(content_at, 8);
  std::memcpy(&layout.gpu, &bytes[gpu_at], sizeof layout.gpu);
  std::memcpy(&layout.handle, &bytes[handle_at], sizeof layout.handle);
  for (std::size_t at = pieces_at; at < bytes.size(); at += piece_bytes) {
    answer.pieces.push_back({reader.or_zero(at, 8), reader.or_zero(at + 8, 8)});
  }
  return makes_sense(answer) ? std::optional(answer) : std::nullopt;
}

tl::unexpected<Refusal> refusal_for(Standing standing) {
  return standing == Standing::changed
             ? refuse(Fault::withdrawn,
                      "the owner has freed, unmapped or remapped this memory, and must export it again")
             : refuse(Fault::withdrawn, "the owner has released this share, or never made it");
}

}  // namespace keel::share
