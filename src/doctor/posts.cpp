#include "doctor/posts.hpp"

#include <set>

#include "base/strings.hpp"
#include "doctor/hedges.hpp"
#include "doctor/text_gpus.hpp"

namespace keel::doctor {
namespace {

struct Post {
  std::string author;  // Empty if the page does not say.
  bool changes_machine = false;
  std::vector<Statement> statements;
};

// The author, if this line heads a post of GitHub, a forum or a mail.
std::optional<std::string> heading_of_post(std::string_view line) {
  if (line.size() > 120) return std::nullopt;
  const std::string spaced = spaced_words(line);
  const std::vector<std::string_view> words = split(spaced, ' ');
  if (words.empty()) return std::nullopt;
  std::string_view rest = line.substr(std::min(line.find_first_not_of("#@-= "), line.size()));
  std::string first = text::squeezed(take_word(rest));
  std::string after_first = spaced_words(rest);
  for (const std::string_view verb :
       {" commented ", " opened this issue ", " opened on ", " replied ", " wrote "}) {
    if (after_first.starts_with(verb) && first != "i" && first != "he" && first != "she") return first;
  }
  if (contains(rest, "\u00b7 comment") || contains(rest, "\u00b7 description")) return first;
  if (line.starts_with("From: ")) return after_first;
  if (words.front() == "on" && words.back() == "wrote") return "";
  if (first != "reply" && first != "comment") return std::nullopt;
  const bool names_author = words.size() >= 3 && (words[1] == "by" || words[1] == "from");
  if (names_author) return std::string(words[words[2] == "a" || words[2] == "the" ? words.size() - 1 : 2]);
  return words.size() <= 4 ? std::optional<std::string>("") : std::nullopt;
}

bool tells_of_another_machine(std::string_view line) {
  const std::string words = spaced_words(line.substr(0, 60));
  return has_phrase(
      words,
      "same here|me too|same for me|same issue here|same problem here|same error here|i have the same|"
      "i am having the same|im having the same|i have a similar|i get the same|i see the same|"
      "my other machine|my second machine|on another machine|a different machine|our other machine|"
      "machine b|machine 2|second machine");
}

std::vector<Post> posts_in(std::vector<Statement> statements) {
  std::vector<Post> posts(1);
  for (Statement& statement : statements) {
    const auto author = heading_of_post(statement.text);
    const bool opens = statement.starts_block || posts.back().statements.size() == 1;
    const bool changes = opens && tells_of_another_machine(statement.text);
    const bool after_heading =
        posts.back().statements.size() == 1 && heading_of_post(posts.back().statements[0].text);
    if (!posts.back().statements.empty() && (author || (changes && !after_heading))) posts.emplace_back();
    if (author) posts.back().author = *author;
    posts.back().changes_machine |= changes;
    posts.back().statements.push_back(std::move(statement));
  }
  return posts;
}

std::set<std::string> targets_of(std::span<const Statement> statements) {
  std::set<std::string> targets;
  for (const Gpu& gpu : gpus_in(statements, "")) targets.insert(gpu.target);
  return targets;
}

}  // namespace

std::vector<Account> accounts_in(std::vector<Statement> statements) {
  std::vector<Post> posts = posts_in(std::move(statements));
  std::vector<Account> accounts(1);
  if (posts.size() == 1) return {{"", std::move(posts[0].statements)}};
  // A page's title and labels come before the first post.
  if (posts[0].author.empty() && posts[0].statements.size() <= 4 &&
      contains(spaced_words(posts[1].statements[0].text), " opened ")) {
    posts[0].author = posts[1].author;
  }
  const std::string reporter = posts[0].author;
  std::map<std::string, std::size_t> account_of{{reporter, 0}};
  std::set<std::string> first_targets;
  std::set<std::string, std::less<>> first_lines;
  for (Post& post : posts) {
    const std::set<std::string> targets = targets_of(post.statements);
    const bool other_gpus =
        !targets.empty() && !first_targets.empty() &&
        std::ranges::none_of(targets, [&](const auto& one) { return first_targets.contains(one); });
    const bool is_known = !post.author.empty() && account_of.contains(post.author);
    const bool has_own = &post != posts.data() && (post.changes_machine || other_gpus);
    std::size_t number = is_known ? account_of[post.author] : 0;
    if (!is_known && (has_own || (!reporter.empty() && !post.author.empty()))) {
      if (accounts.size() == most_machines_in_thread) continue;
      number = account_of[post.author] = accounts.size();
      accounts.push_back({formatted("the machine of line {}", post.statements[0].line), {}});
    }
    if (number == 0) first_targets.insert(targets.begin(), targets.end());
    for (Statement& statement : post.statements) {
      if (number == 0) first_lines.insert(statement.text);
      const bool is_quoted = number != 0 && !has_own && first_lines.contains(statement.text);
      if (!is_quoted) accounts[number].statements.push_back(std::move(statement));
    }
  }
  if (accounts.size() > 1) accounts[0].speaker = "the reporter's machine";
  return accounts;
}

}  // namespace keel::doctor
