#include "doctor/sieve.hpp"

#include <algorithm>

#include "doctor/phrases.hpp"
#include "text/paste.hpp"

namespace keel::doctor {
namespace {

constexpr std::size_t kept_end_bytes = 32768, bytes_before_use = 500, bytes_after_use = 1000;
constexpr std::size_t most_uses = 12, telling_bytes = 24, encoding_sample = 512;
// Beyond this, only a phrase's first use and its last are kept.
constexpr std::size_t comfortable_bytes = std::size_t{256} << 10U;

// In blocks that a byte can count, which compilers turn into vector code.
std::size_t count_lines(std::string_view text) {
  constexpr std::size_t block = 224;
  std::size_t count = 0;
  for (; text.size() >= block; text.remove_prefix(block)) {
    std::uint8_t some = 0;
    for (std::size_t i = 0; i < block; ++i) {
      some = static_cast<std::uint8_t>(some + (text[i] == '\n' ? 1 : 0));
    }
    count += some;
  }
  return count + static_cast<std::size_t>(std::ranges::count(text, '\n'));
}

// Whole lines, where they are short enough.
std::pair<std::size_t, std::size_t> lines_around(std::string_view text, std::size_t at, std::size_t before,
                                                 std::size_t after) {
  std::size_t begin = at - std::min(at, before);
  std::size_t end = std::min(text.size(), at + after);
  if (const std::size_t feed = text.substr(begin, (at - begin) / 2).find('\n'); begin > 0 && feed < at) {
    begin += feed + 1;
  }
  if (const std::size_t feed = text.substr(at, end - at).rfind('\n'); end < text.size() && feed < end) {
    end = at + feed + 1;
  }
  return {begin, end};
}

}  // namespace

void Sieve::add(std::string_view bytes) {
  while (!bytes.empty()) {
    const std::string_view piece = bytes.substr(0, largest_whole_text / 4);
    bytes.remove_prefix(piece.size());
    (knows_encoding_ && !big_endian_ ? buffer_ : undecoded_).append(piece);
    decode(false);
    if (buffer_.size() > (offset_ == 0 ? largest_whole_text : largest_whole_text / 4)) sift(false);
  }
}

void Sieve::decode(bool at_end) {
  if (!knows_encoding_) {
    if (undecoded_.size() < encoding_sample && !at_end) return;
    knows_encoding_ = true;
    big_endian_ = text::utf16_is_big_endian(undecoded_);
    if (!big_endian_) buffer_.swap(undecoded_);
  }
  if (!big_endian_) return;
  buffer_ += text::utf8_of_utf16(undecoded_, *big_endian_);
  undecoded_.erase(0, undecoded_.size() / 2 * 2);
}

void Sieve::sift(bool at_end) {
  const PhraseBook& book = phrase_book();
  const std::string_view text = buffer_;
  struct Wish {
    std::pair<std::size_t, std::size_t> range;
    Kept* place = nullptr;  // None for a new one.
  };
  std::vector<Wish> wishes;
  if (uses_.empty()) wishes.push_back({lines_around(text, 0, 0, kept_end_bytes)});
  if (at_end) wishes.push_back({lines_around(text, text.size(), kept_end_bytes, 0)});
  uses_.resize(book.phrases.size());

  const std::size_t stop = at_end ? text.size() : text.size() - bytes_after_use - 1;
  book.finder.search(
      text.substr(searched_, stop - searched_), position_, [&](std::size_t phrase, std::size_t end) {
        Uses& uses = uses_[phrase];
        uses.last_end = end += searched_;
        if (uses.hashes.size() >= (kept_bytes_ < comfortable_bytes ? most_uses : 1)) return;
        const std::string_view next = text.substr(end, telling_bytes);
        const std::size_t hash = std::hash<std::string_view>()(next.substr(0, next.find('\n')));
        if (std::ranges::count(uses.hashes, hash) > 0) return;
        uses.hashes.push_back(hash);
        wishes.push_back({lines_around(text, end, bytes_before_use, bytes_after_use)});
        kept_bytes_ += bytes_before_use + bytes_after_use;
      });
  for (Uses& uses : uses_) {
    if (const std::size_t end = std::exchange(uses.last_end, 0)) {
      wishes.push_back({lines_around(text, end, bytes_before_use, bytes_after_use), &uses.last});
    }
  }

  std::ranges::sort(wishes, {}, &Wish::range);
  std::size_t line = line_;
  std::size_t counted = 0;
  for (const auto& [range, place] : wishes) {
    line += count_lines(text.substr(counted, range.first - counted));
    counted = range.first;
    Kept& kept = place != nullptr ? *place : kept_.emplace_back();
    kept = {offset_ + counted, {line, std::string(text.substr(counted, range.second - counted))}};
  }
  const std::size_t dropped = text.size() - std::min(text.size(), kept_end_bytes);
  line_ = dropped >= counted ? line + count_lines(text.substr(counted, dropped - counted))
                             : line - count_lines(text.substr(dropped, counted - dropped));
  searched_ = stop - dropped;
  offset_ += dropped;
  buffer_.erase(0, dropped);
}

std::vector<Excerpt> Sieve::joined() {
  for (Uses& uses : uses_) {
    if (!uses.last.second.text.empty()) kept_.push_back(std::move(uses.last));
  }
  std::ranges::stable_sort(kept_, {}, &Kept::first);
  std::vector<Excerpt> excerpts;
  std::uint64_t reached = 0;
  for (auto& [offset, excerpt] : kept_) {
    const std::uint64_t end = offset + excerpt.text.size();
    if (excerpts.empty() || offset > reached) {
      excerpts.push_back(std::move(excerpt));
    } else if (end > reached) {
      excerpts.back().text += std::string_view(excerpt.text).substr(reached - offset);
    }
    reached = std::max(reached, end);
  }
  return excerpts;
}

std::vector<Excerpt> Sieve::finish() {
  decode(true);
  if (offset_ == 0) return {{1, std::move(buffer_)}};
  sift(true);
  return joined();
}

}  // namespace keel::doctor
