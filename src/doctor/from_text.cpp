#include "doctor/from_text.hpp"

#include "base/strings.hpp"
#include "doctor/from_pcie.hpp"
#include "doctor/hedges.hpp"
#include "doctor/phrases.hpp"
#include "doctor/posts.hpp"
#include "doctor/smi_tables.hpp"
#include "doctor/text_gpus.hpp"
#include "doctor/values.hpp"

namespace keel::doctor {
namespace {

constexpr std::size_t line_reach = 300, neighbour_reach = 400, quote_reach = 110;
// A shorter phrase could be the end of one word and the beginning of the next.
constexpr std::size_t shortest_sure_phrase = 14;
// These bound the work on any text.
constexpr std::size_t most_looks_at_phrase = 200, most_sightings_of_sign = 64, longest_example = 8;

// What stands around a phrase, as the table's "with" and "unless" ask for it.
class Context {
 public:
  Context(const Occurrence& found, std::string_view near)
      : line_(text::squeezed(concatenated({found.before, found.phrase, found.after}))),
        near_(text::squeezed(near)) {
    const std::size_t stop = found.before.rfind(". ");
    const std::string_view before = found.before.substr(stop == std::string_view::npos ? 0 : stop + 2);
    sentence_ = spaced_words(
        concatenated({before.substr(before.size() - std::min(before.size(), quote_reach)), found.phrase,
                      found.after.substr(0, std::min(found.after.find(". "), quote_reach))}));
  }

  bool holds_any(std::string_view wanted) const {
    return std::ranges::any_of(split(wanted, '|'), [&](std::string_view one) {
      if (one.starts_with('^')) return contains(sentence_, ' ' + lower_case(one.substr(1)));
      return contains(one.starts_with('~') ? near_ : line_, text::squeezed(one));
    });
  }
  bool holds_each(std::string_view groups) const {
    return std::ranges::all_of(split(groups, '&'), [&](std::string_view group) { return holds_any(group); });
  }

 private:
  std::string line_, near_, sentence_;
};

// Other devices and modules fail in the same words.
bool is_about_another_device(Sign sign, const Context& context) {
  using enum Sign;
  constexpr std::array shared{ecc_error, ecc_count, too_hot,      temperature,
                              gpu_hang,  xid,       key_rejected, reset_failed};
  return std::ranges::count(shared, sign) > 0 &&
         context.holds_any(
             "^edac|^dimm|^mce |^acpitz|^thermal zone|^nvme|^ssd|^drive "
             "|^disk|^sata|^usb|^wifi|^iwlwifi|^eth0|^i915|^xe |^vbox|^virtualbox|^zfs|^v4l2") &&
         !context.holds_any("^amdgpu|^nvidia|^nvrm|^kfd|^cuda|^hip|^rocm|^radeon");
}

// The statements as one text, in which a phrase is also found where the unwrapping missed a line.
class SignReader {
 public:
  SignReader(const Paste& paste, std::span<const Statement> statements)
      : paste_(paste), statements_(statements) {
    std::size_t example_left = 0;
    for (std::size_t i = 0; i < statements.size(); ++i) {
      const bool is_introduced = i > 0 && paste.is_prose && introduces_example(statements[i - 1].text);
      example_left = is_introduced                                     ? longest_example
                     : statements[i].starts_block || example_left == 0 ? 0
                                                                       : example_left - 1;
      in_example_.push_back(example_left > 0);
      starts_.push_back(text_.size());
      text_.append(statements[i].text) += '\n';
    }
  }

  void read_into(Facts& facts) {
    const PhraseBook& book = phrase_book();
    std::vector<std::size_t> looks(book.phrases.size());
    std::array<std::size_t, sign_names.size()> counts{};
    text::PhraseFinder::Position position;
    book.finder.search(text_, position, [&](std::size_t number, std::size_t end) {
      const Phrase& phrase = book.phrases[number];
      const std::size_t begin = book.finder.begin_of(number, text_, end);
      if (phrase.sign == Sign::gpu_name) return;  // Those are for the sieve.
      if (book.finder.length_of(number) < shortest_sure_phrase && !stands_alone(phrase, begin, end)) return;
      if (++looks[number] > most_looks_at_phrase && text_.size() - end > neighbour_reach * 10) return;
      auto sighting = sighting_at(phrase, begin, end);
      if (!sighting || is_repeated(facts, *sighting, counts[static_cast<std::size_t>(phrase.sign)])) return;
      facts.sightings.push_back(std::move(*sighting));
    });
  }

 private:
  // Of a sign that is seen very often, only new values are kept.
  static bool is_repeated(const Facts& facts, const Sighting& sighting, std::size_t& count) {
    const auto same = [&](const Sighting& known) {
      return known.sign == sighting.sign && known.value == sighting.value &&
             (known.evidence == sighting.evidence || count >= most_sightings_of_sign / 2);
    };
    if (count >= most_sightings_of_sign || std::ranges::any_of(facts.sightings, same)) return true;
    ++count;
    return false;
  }

  // A phrase that ends in a digit or a mark may go on with a number.
  bool stands_alone(const Phrase& phrase, std::size_t begin, std::size_t end) const {
    const bool whole_words =
        (begin == 0 || !text::is_letter(text_[begin - 1])) && !text::is_letter(text_[end]);
    const std::string_view found = std::string_view(text_).substr(begin, end - begin);
    const bool is_one_word = std::ranges::all_of(phrase.text, text::is_letter_or_digit);
    return whole_words && (!is_one_word || found.size() == phrase.text.size()) && !is_amid_junk(begin);
  }

  // Binary data spells "WSL" by chance. Its bytes were read as Latin-1, far more of them than in any
  // language.
  bool is_amid_junk(std::size_t at) const {
    const std::string_view around = between(at - std::min(at, quote_reach), at + quote_reach);
    return std::ranges::count_if(around, [](char c) { return c == '\xc2' || c == '\xc3'; }) * 6 >
           std::ssize(around);
  }

  std::size_t statement_at(std::size_t offset) const {
    return static_cast<std::size_t>(std::ranges::upper_bound(starts_, offset) - starts_.begin()) - 1;
  }

  std::string_view between(std::size_t from, std::size_t to) const {
    return std::string_view(text_).substr(from, to - from);
  }

  std::optional<Sighting> sighting_at(const Phrase& phrase, std::size_t begin, std::size_t end) const {
    const std::size_t first = statement_at(begin);
    const std::size_t last = statement_at(end - 1);
    if (last - first > 3 || end - begin > line_reach) return std::nullopt;
    const std::size_t from = std::max(starts_[first], begin - std::min(begin, line_reach));
    const std::size_t to = std::min(starts_[last] + statements_[last].text.size(), end + line_reach);
    const std::size_t near_from = begin - std::min(begin, neighbour_reach);
    const Occurrence found{between(near_from, begin), between(from, begin), between(begin, end),
                           between(end, to), between(end, end + neighbour_reach)};
    const Context context(found, between(near_from, end + neighbour_reach));
    if (!context.holds_each(phrase.with) || context.holds_any(phrase.unless) ||
        is_about_another_device(phrase.sign, context)) {
      return std::nullopt;
    }
    auto value = value_in(phrase.value, found);
    if (!value) return std::nullopt;
    if (paste_.is_prose && (in_example_[first] || is_hedged(found.before, found.after) ||
                            (phrase.sign == Sign::setting && is_mere_try(found.before)))) {
      return std::nullopt;
    }
    return Sighting{
        phrase.sign,
        {paste_.name, statements_[first].line_at(begin - starts_[first]), quote_of(from, begin, end, to)},
        std::move(*value),
        true};
  }

  // The whole line if it is short, so that two phrases in it give one quote.
  std::string quote_of(std::size_t from, std::size_t begin, std::size_t end, std::size_t to) const {
    const auto is_inner_byte = [&](std::size_t at) {
      return (static_cast<unsigned char>(text_[at]) & 0xc0U) == 0x80;
    };
    const bool is_short = to - from <= 2 * quote_reach;
    std::size_t left = is_short ? from : std::max(from, begin - std::min(begin, quote_reach / 2));
    std::size_t right = is_short ? to : std::min(to, end + quote_reach);
    while (left < begin && is_inner_byte(left)) ++left;
    while (right > end && is_inner_byte(right)) --right;
    std::vector<std::string> words;
    for (std::string_view rest = between(left, right); !trim(rest).empty();) {
      words.emplace_back(take_word(rest));
    }
    return concatenated({left > from ? "..." : "", join(words, " "), right < to ? "..." : ""});
  }

  const Paste& paste_;
  std::span<const Statement> statements_;
  std::string text_;
  std::vector<std::size_t> starts_;
  std::vector<bool> in_example_;
};

void add_lspci(Facts& facts, const Paste& paste, std::span<const Statement> statements) {
  std::array<std::string, 1> text;
  for (const Statement& statement : statements) {
    text[0].append(statement.starts_block ? "\n" : "").append(statement.text) += '\n';
  }
  const auto pcie = machine::pcie_from_pastes(text);
  if (!pcie) return;
  const machine::PcieSurvey survey = survey_pcie(*pcie);
  add_pcie(facts, survey, paste.name);
  // Where a GPU's own link is shown, the word "downgraded" tells no more, and may be another device's.
  if (std::ranges::any_of(survey.gpus, [](const machine::GpuPcie& one) {
        return one.path.gpu.registers.link.width.has_value();
      })) {
    std::erase_if(facts.sightings, [](const Sighting& one) { return one.sign == Sign::link_narrow; });
  }
}

void add_account(Facts& facts, const Paste& paste, std::span<const Statement> statements) {
  facts.has_text = true;
  SignReader(paste, statements).read_into(facts);
  add_smi_tables(facts, statements, paste.name);
  if (facts.shown(Sign::lspci, Sign::atomics_absent, Sign::kfd_skipped) && !facts.has_machine) {
    add_lspci(facts, paste, statements);
  }
  if (facts.has_machine) return;  // It knows its GPUs better.
  for (Gpu& gpu : gpus_in(statements, paste.name)) {
    const auto known = std::ranges::find(facts.gpus, gpu.target, &Gpu::target);
    if (known == facts.gpus.end()) {
      facts.gpus.push_back(std::move(gpu));
    } else if (gpu.listed && !known->listed) {
      *known = std::move(gpu);
    }
  }
}

}  // namespace

void add_text(std::vector<Facts>& machines, const Paste& paste) {
  std::vector<Statement> statements = statements_of(paste.excerpts);
  if (!paste.is_prose) {
    add_account(machines.front(), paste, statements);
    return;
  }
  const std::vector<Account> accounts = accounts_in(std::move(statements));
  for (const Account& account : accounts) {
    Facts& facts = &account == accounts.data() ? machines.front() : machines.emplace_back();
    if (facts.speaker.empty()) facts.speaker = account.speaker;
    add_account(facts, paste, account.statements);
  }
}

}  // namespace keel::doctor
