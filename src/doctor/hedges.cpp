#include "doctor/hedges.hpp"

#include <algorithm>
#include <vector>

#include "base/strings.hpp"
#include "text/phrase_finder.hpp"

namespace keel::doctor {
namespace {

constexpr std::string_view
    asking_for_a_line =
        "you see|you get|you seeing|you getting|you also see|you also get|you should see|you should get|"
        "you would see|you would get|youd see|youd get|you will see|youll see|you might see|you may see|look "
        "for|"
        "looked for|looking for|check for|checked for|search for|searched for|watch for|would print|would "
        "say|"
        "would show|would look|would give|would expect|if it says|if it prints|if it shows|if there is|"
        "if dmesg|if the log|if your|does it say|does it print|does it show|does dmesg|does the log|does "
        "your|"
        "other people|some people|other users|others report|others see|others get|someone else|"
        "another thread|another issue|other threads|other reports",
    guessing =
        "do you|did you|are you|have you|can you|could you|would you|you have|you should|you may|you "
        "might|you can|"
        "you could|you need|check if|check whether|check that|make sure|whether|is there|maybe|perhaps|might "
        "be|"
        "could be|may be|could it be|in case|grep|egrep|suggest|suggested|suggests|suspect|i read|usually "
        "means|"
        "typically|unlike|rather than|instead of|sounds like|if i had|if it were|if it was|ruled out",
    affirming =
        "i get|i got|i see|i saw|i am getting|im getting|i am seeing|im seeing|i keep getting|i still get|"
        "i always get|i also get|i only get|we get|we got|we see|i receive|i hit|help|as you can see|as you "
        "see",
    negations =
        "no|not|dont|doesnt|didnt|never|isnt|arent|wasnt|havent|hasnt|nor|neither|without|nothing|none",
    perceiving =
        "get|gets|getting|got|see|seeing|seen|saw|have|has|had|find|found|show|shows|showing|print|prints|"
        "contain|"
        "contains|mention|mentions|report|reports|log|logs|say|says|hit|encounter|receive|observe|give|gives|"
        "throw|throws|use|using|set|setting|run|running|on|in",
    filling =
        "the|a|an|any|that|this|these|those|error|errors|message|messages|line|lines|warning|warnings|usual|"
        "typical|"
        "known|common|like|such|as|about|of|following|or|nor|and|sign|trace|mention|longer|more|even|ever|"
        "either|"
        "anything|saying|hip|cuda|rocm|kfd|amdgpu|runtimeerror|export|docker|podman|actually|really",
    denials =
        "is not in|isnt in|is not there|isnt there|is not present|is not shown|is not printed|is not logged|"
        "is not set|isnt set|is unset|is not the|isnt the|is not what|is not my|does not appear|doesnt "
        "appear|"
        "does not show|doesnt show|does not occur|does not happen|does not apply|did not appear|never "
        "appears|"
        "never shows|is absent|is nowhere|is gone|went away|no longer|disappeared|was fixed|is fixed|would "
        "mean|"
        "but that was fixed|but that is fixed|but i fixed that|but that went away|which was fixed|which i "
        "fixed|"
        "which went away|would appear|would be|would show|would point";

bool is_one_of(std::string_view word, std::string_view list) {
  while (!list.empty()) {
    if (take_until(list, '|') == word) return true;
  }
  return false;
}

// Where the last of them begins in the spaced words.
std::optional<std::size_t> last_phrase(std::string_view words, std::string_view phrases) {
  std::optional<std::size_t> last;
  while (!phrases.empty()) {
    const std::string_view phrase = take_until(phrases, '|');
    for (std::size_t at = words.find(phrase); at != std::string_view::npos; at = words.find(phrase, at + 1)) {
      if (words[at - 1] == ' ' && words[at + phrase.size()] == ' ') last = std::max(last, std::optional(at));
    }
  }
  return last;
}

struct Clause {
  std::string text;  // Up to the phrase, or to the quotation that holds it. Other quotations are left out.
  bool in_quotes = false;
};

Clause clause_before(std::string_view before) {
  Clause clause;
  for (const char c : before) {
    if (c == '"') clause.in_quotes = !clause.in_quotes;
    if (c != '"' && !clause.in_quotes) clause.text += c;
  }
  const std::string lowered = lower_case(clause.text);
  std::size_t start = 0;
  for (const std::string_view end :
       {". ", "! ", "? ", "; ", " but ", " however", " though", ", only ", ", just "}) {
    if (const std::size_t at = lowered.rfind(end); at != std::string::npos) {
      start = std::max(start, at + end.size());
    }
  }
  // Programs chain their messages with colons, and a word in an earlier one says nothing of this one.
  if (const std::size_t last = lowered.rfind(": "); last != std::string::npos && last > 0) {
    if (const std::size_t earlier = lowered.rfind(": ", last - 1); earlier != std::string::npos) {
      start = std::max(start, earlier + 2);
    }
  }
  clause.text.erase(0, start);
  return clause;
}

// "I do not get the usual", "there is no". But not "could not get device count:" or "cannot get past".
bool ends_in_negation(std::string_view clause) {
  const std::string spaced = spaced_words(clause);
  std::vector<std::string_view> words = split(spaced, ' ');
  const auto drop = [&](std::string_view list) {
    const bool fits = !words.empty() && is_one_of(words.back(), list);
    if (fits) words.pop_back();
    return fits;
  };
  while (drop(filling)) {
  }
  const bool has_verb = drop(perceiving);
  while (has_verb && drop("even|ever|longer|actually|really|been")) {
  }
  if (words.empty()) return false;
  const std::string_view last = words.back();
  if (has_verb && (last == "cant" || last == "cannot")) {
    return contains(spaced, " find ") || contains(spaced, " see ");
  }
  if (!is_one_of(last, negations)) return false;
  // "An error that I have never had" is had now.
  if (has_phrase(spaced, "an error i|an error ive|an error that|an error we|a new error|something ive")) {
    return false;
  }
  if (has_verb) {
    return words.size() < 2 || words[words.size() - 2] != "could" || has_phrase(spaced, "i could");
  }
  // "It does not: ..." and "No, ..." end there.
  const std::string lowered = lower_case(clause);
  const std::size_t end = lowered.rfind(last.ends_with("nt") ? last.substr(0, last.size() - 1) : last);
  return lowered.substr(end, last.size() + 2).find_first_of(",:") == std::string::npos;
}

bool is_question_to_others(std::string_view words, std::string_view after) {
  const std::size_t end = after.find_first_of("?!");
  if (end == std::string_view::npos || after[end] != '?' || contains(after.substr(0, end), ". ")) {
    return false;
  }
  std::string_view rest = words;
  return is_one_of(take_word(rest), "any|anything|does|do|did|could|was") &&
         !has_phrase(words, "i|my|we|anyone|anybody|what|why|how");
}

bool is_denied_after(std::string_view after, bool in_quotes) {
  if (in_quotes) take_until(after, '"');
  const std::string spaced = spaced_words(after.substr(0, after.find(". ")));
  std::string_view rest = spaced;
  for (std::string_view next = rest; is_one_of(take_word(next), "error|message|line|warning");) rest = next;
  return std::ranges::any_of(split(denials, '|'), [&](std::string_view denial) {
    return rest.starts_with(concatenated({" ", denial, " "}));
  });
}

bool suggests(std::string_view words, std::string_view cues) {
  return last_phrase(words, cues) > last_phrase(words, affirming);
}

bool tells_to_try(std::string_view words) {
  return words.starts_with(" try ") ||
         has_phrase(words,
                    "you try|please try|maybe try|then try|just try|also try|should try|can try|could "
                    "try|please set|please add|please use|please run");
}

}  // namespace

std::string spaced_words(std::string_view text) {
  std::string words = " ";
  for (const char c : text) {
    if (text::is_letter_or_digit(c)) {
      words += static_cast<char>(c | 0x20);
    } else if (c != '\'' && words.back() != ' ') {
      words += ' ';
    }
  }
  return words.back() == ' ' ? words : words + ' ';
}

bool has_phrase(std::string_view words, std::string_view phrases) {
  return last_phrase(words, phrases).has_value();
}

bool is_hedged(std::string_view before, std::string_view after) {
  if (before.starts_with("- [ ]")) return true;  // A box of a form that is not ticked.
  const Clause clause = clause_before(before);
  const std::string words = spaced_words(clause.text);
  return suggests(words, asking_for_a_line) || suggests(words, guessing) || ends_in_negation(clause.text) ||
         is_question_to_others(words, after) || is_denied_after(after, clause.in_quotes);
}

bool is_mere_try(std::string_view before) {
  const std::string words = spaced_words(clause_before(before).text);
  std::string_view rest = words;
  return tells_to_try(words) ||
         has_phrase(words, "tried|trying|unset|unsetting|removed|removing|workaround") ||
         (is_one_of(take_word(rest), "set|use|add") && !before.starts_with("set ")) ||
         trim(before).starts_with('#');
}

bool introduces_example(std::string_view line) {
  if ((!line.ends_with(':') && !line.ends_with('?')) || !contains(line, " ")) return false;
  const std::string clause =
      clause_before(line.substr(line.size() - std::min<std::size_t>(line.size(), 200))).text;
  const std::string words = spaced_words(clause);
  if (line.ends_with('?')) {
    return suggests(words, asking_for_a_line) && has_phrase(words, "this|these|following");
  }
  if (has_phrase(words, "reproduce|as you can see|as you see")) return false;
  return suggests(words, asking_for_a_line) || tells_to_try(words) ||
         has_phrase(words, "you can|you could|you should|you need") ||
         (ends_in_negation(clause) && has_phrase(words, "this|these|following|like"));
}

}  // namespace keel::doctor
