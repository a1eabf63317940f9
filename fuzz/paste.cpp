// A cleaned paste is UTF-8, with no control characters but line feeds and tabs.
#include "text/paste.hpp"

#include "target.hpp"
#include "text/printable.hpp"

void fuzz(std::string_view bytes) {
  const std::string cleaned = keel::text::clean_paste(bytes);
  for (std::string_view rest = cleaned; !rest.empty();) {
    const auto character = keel::text::take_character(rest);
    require(character && (!keel::text::is_control(*character) || *character == '\n' || *character == '\t'));
  }
  keel::text::lines_of(cleaned);
}
