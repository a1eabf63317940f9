#include "doctor/phrases.hpp"

#include "catalog/embedded.hpp"
#include "catalog/tsv.hpp"

namespace keel::doctor {

const PhraseBook& phrase_book() {
  static const PhraseBook book = [] {
    std::vector<Phrase> phrases;
    std::vector<std::string_view> texts;
    for (catalog::Rows rows(catalog::doctor_signs()); rows.next();) {
      for (const std::string_view text : split(rows["phrases"], '|')) {
        phrases.push_back(
            {sign_called(rows["sign"]).value(), text, rows["with"], rows["unless"], rows["value"]});
        texts.push_back(text);
      }
    }
    return PhraseBook{std::move(phrases), text::PhraseFinder(texts)};
  }();
  return book;
}

}  // namespace keel::doctor
