// What a line says beside a phrase that was found in it.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace keel::doctor {

// Views of one text. `earlier` and `later` reach into the neighbouring lines.
struct Occurrence {
  std::string_view earlier, before, phrase, after, later;
};

// `kind` is the table's "value". Nothing if the line then says nothing; empty if it only lacks a detail.
std::optional<std::string> value_in(std::string_view kind, const Occurrence& found);

}  // namespace keel::doctor
