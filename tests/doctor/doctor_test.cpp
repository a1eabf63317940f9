#include <set>

#include <gtest/gtest.h>

#include "base/strings.hpp"
#include "catalog/embedded.hpp"
#include "catalog/tsv.hpp"
#include "doctor/causes.hpp"
#include "doctor/phrases.hpp"
#include "doctor/sieve.hpp"
#include "support/unit.hpp"

namespace keel::doctor {
namespace {

TEST(DoctorTables, NameOnlyWhatExists) {
  for (const Phrase& phrase : phrase_book().phrases) {
    EXPECT_GE(text::squeezed(phrase.text).size(), 2U) << phrase.text;
  }
  for (catalog::Rows rows(catalog::doctor_symptoms()); rows.next();) {
    EXPECT_TRUE(sign_called(rows["sign"])) << rows["sign"];
    for (const std::string_view id : split(rows["candidates"], ',')) {
      EXPECT_TRUE(id == "?" || find_cause(id)) << id;
    }
  }
  std::set<std::string_view> cured;
  for (catalog::Rows rows(catalog::doctor_cures()); rows.next();) {
    EXPECT_TRUE(rows["cause"].starts_with('@') || find_cause(rows["cause"])) << rows["cause"];
    cured.insert(rows["cause"]);
  }
  for (const Cause& cause : all_causes()) {
    EXPECT_TRUE(cured.contains(cause.id) && !cause.sources.empty()) << cause.id;
  }
}

TEST(DoctorTables, NoCauseExplainsItself) {
  for (const Cause& cause : all_causes()) {
    std::vector<std::string_view> below = cause.explains;
    for (std::size_t i = 0; i < below.size(); ++i) {
      ASSERT_NE(below[i], cause.id);
      ASSERT_NE(find_cause(below[i]), nullptr) << below[i];
      for (const std::string_view next : find_cause(below[i])->explains) {
        if (std::ranges::count(below, next) == 0) below.push_back(next);
      }
    }
  }
}

TEST(PhraseFinder, FindsWhatASearchOfTheSqueezedTextFinds) {
  test::check_property([] {
    const auto some_text = rc::gen::container<std::string>(rc::gen::elementOf(std::string("abAB1 \n-")));
    std::vector<std::string> phrases =
        *rc::gen::container<std::vector<std::string>>(6, rc::gen::resize(4, some_text));
    std::erase_if(phrases, [](const std::string& phrase) { return text::squeezed(phrase).empty(); });
    const std::string whole = *some_text;
    const std::size_t cut = *rc::gen::inRange<std::size_t>(0, whole.size() + 1);
    const text::PhraseFinder finder(std::vector<std::string_view>(phrases.begin(), phrases.end()));
    std::vector<std::size_t> counts(phrases.size());
    text::PhraseFinder::Position position;
    for (const std::string& piece : {whole.substr(0, cut), whole.substr(cut)}) {
      finder.search(piece, position, [&](std::size_t phrase, std::size_t) { ++counts[phrase]; });
    }
    const std::string squeezed = text::squeezed(whole);
    for (std::size_t i = 0; i < phrases.size(); ++i) {
      std::size_t count = 0;
      for (std::size_t at = 0; at < squeezed.size(); ++at) {
        count += squeezed.substr(at).starts_with(text::squeezed(phrases[i])) ? 1U : 0U;
      }
      RC_ASSERT(counts[i] == count);
    }
  });
}

TEST(Sieve, KeepsAPhraseWithItsLineNumberWhereverThePiecesEnd) {
  const std::string needle = "PCI rejects atomics";
  for (std::size_t shift = 0; shift < 24; ++shift) {
    const std::size_t lines = largest_whole_text * 5 / 4 / 8 - 2;
    std::string whole(shift, 'x');
    for (std::size_t i = 0; i < lines; ++i) whole += "1234567\n";
    whole += needle + std::string(largest_whole_text, '\n');
    Sieve sieve;
    sieve.add(whole);
    std::size_t kept = 0;
    std::size_t found_at = 0;
    for (const Excerpt& part : sieve.finish()) {
      kept += part.text.size();
      const std::size_t at = part.text.find(needle);
      if (at != std::string::npos) {
        found_at = part.line + static_cast<std::size_t>(std::ranges::count(part.text.substr(0, at), '\n'));
      }
    }
    EXPECT_EQ(found_at, lines + 1);
    EXPECT_LT(kept, largest_whole_text / 8);
  }
}

}  // namespace
}  // namespace keel::doctor
