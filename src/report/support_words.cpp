#include "report/support_words.hpp"

#include <algorithm>
#include <set>

#include "base/strings.hpp"

namespace keel::report {
namespace {

std::string file_in_words(const fit::InstalledCode& code) {
  if (!code.has_code) return formatted("Installed: {} does not settle it.", code.path);
  if (!*code.has_code) return formatted("Installed: {} has no code for it.", code.path);
  return formatted("Installed: {} has code for {}.", code.path, code.through);
}

}  // namespace

std::string Citations::cite(const std::vector<std::string>& sources) {
  std::set<std::ptrdiff_t> numbers;
  for (const std::string& source : sources) {
    if (std::ranges::count(sources_, source) == 0) sources_.push_back(source);
    numbers.insert(std::ranges::find(sources_, source) - sources_.begin() + 1);
  }
  std::string text;
  for (const std::ptrdiff_t number : numbers) text += formatted("{}{}", text.empty() ? '[' : ',', number);
  return text.empty() ? text : text + ']';
}

std::string since_in_words(const fit::LibraryAnswer& answer) {
  using enum catalog::Milestone::Bound;
  if (answer.by_files || fit::is_usable(answer.table.status) != true) return "";
  const auto [bound, version] = answer.since;
  if (bound != exactly && bound != at_latest) return "";
  const std::string_view numbering = answer.library.numbering;
  return concatenated(
      {numbering, numbering.empty() ? "" : " ", version, bound == exactly ? "" : " or earlier"});
}

std::string explanation_of(const fit::LibraryAnswer& answer, Citations& citations) {
  std::vector<std::string> parts;
  const auto add_files = [&] {
    for (const fit::InstalledCode& code : answer.installed) parts.push_back(file_in_words(code));
  };
  if (answer.by_files) {
    add_files();
    parts.push_back(formatted("The table says {}:", words_for(answer.table.status)));
  } else if (const std::string since = since_in_words(answer); !since.empty()) {
    parts.push_back(formatted("Since {}.", since));
  } else if (answer.therock_since > catalog::first_therock_release &&
             fit::is_usable(answer.table.status) == true) {
    parts.push_back(formatted("In TheRock since {}.", answer.therock_since->text()));
  }
  parts.push_back(answer.table.reason);
  if (!answer.table.sources.empty()) parts.push_back(citations.cite(answer.table.sources));
  if (!answer.by_files) add_files();
  if (!answer.alternative.empty()) parts.emplace_back(answer.alternative);
  return join(parts, " ");
}

std::vector<SharedAnswer> shared_answers(const fit::SupportSurvey& survey, std::size_t library,
                                         Citations& citations) {
  std::vector<const fit::GpuSupport*> gpus;
  for (const fit::GpuSupport& gpu : survey.gpus) {
    if (!gpu.nvidia) gpus.push_back(&gpu);
  }
  std::ranges::stable_sort(gpus, {}, [&](const auto* gpu) { return gpu->answers[library].claim().status; });
  std::vector<SharedAnswer> groups;
  for (const fit::GpuSupport* gpu : gpus) {
    const fit::LibraryAnswer& answer = gpu->answers[library];
    const SharedAnswer own{answer.claim().status, explanation_of(answer, citations), {}};
    auto group = std::ranges::find_if(groups, [&](const SharedAnswer& other) {
      return other.status == own.status && other.explanation == own.explanation;
    });
    if (group == groups.end()) group = groups.insert(group, own);
    const std::string target = target_in_words(*gpu);
    if (std::ranges::count(group->targets, target) == 0) group->targets.push_back(target);
  }
  return groups;
}

std::string target_in_words(const fit::GpuSupport& gpu) {
  return gpu.target.empty() ? "unknown target" : gpu.target;
}

std::string check_command_for(const fit::GpuSupport& gpu) {
  return gpu.target.empty() ? "gpukeel check PATH" : "gpukeel check PATH --gpu " + gpu.target;
}

std::string pointer_to_check(const fit::GpuSupport& gpu) {
  return concatenated({nvidia_is_not_covered, " ", check_command_for(gpu)});
}

std::string age_of_data(const fit::SupportSurvey& survey) {
  return formatted("{}The data is of {}, for Linux, and covers ROCm up to {}.",
                   survey.release ? formatted("Answers are for ROCm {}. ", survey.release->text()) : "",
                   catalog::support_date(), catalog::newest_known_release().text());
}

}  // namespace keel::report
