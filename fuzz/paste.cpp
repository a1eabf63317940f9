// A cleaned paste is UTF-8, with no control characters but line feeds and tabs.
#include "text/paste.hpp"

#include <cstdint>
#include <cstdlib>

#include "text/printable.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  const std::string cleaned = keel::text::clean_paste(bytes);
  for (std::string_view rest = cleaned; !rest.empty();) {
    const auto character = keel::text::take_character(rest);
    if (!character || (keel::text::is_control(*character) && *character != '\n' && *character != '\t'))
      std::abort();
  }
  keel::text::lines_of(cleaned);
  return 0;
}
