#include "doctor/text_gpus.hpp"

#include <unordered_map>

#include "base/strings.hpp"
#include "catalog/generations.hpp"
#include "catalog/gpu_names.hpp"
#include "catalog/models.hpp"
#include "catalog/targets.hpp"
#include "doctor/hedges.hpp"

namespace keel::doctor {
namespace {

constexpr std::size_t most_named_gpus = 32, longest_naming_line = 600;

struct Word {
  std::string text;  // Letters and digits, in lower case.
  std::size_t begin = 0, end = 0;
};

std::vector<Word> words_in(std::string_view line) {
  std::vector<Word> words;
  for (std::size_t at = 0; at < line.size(); ++at) {
    const std::size_t begin = at;
    while (at < line.size() && text::is_letter_or_digit(line[at])) ++at;
    if (at > begin) words.push_back({lower_case(line.substr(begin, at - begin)), begin, at});
  }
  return words;
}

// By the spellings that name a product beyond doubt: "rx6700xt", "6700xt", "mi210", "radeon780m". A spelling
// that fits two targets has no target.
using Spellings = std::unordered_map<std::string, catalog::Model>;

const Spellings& model_spellings() {
  static const Spellings spellings = [] {
    Spellings all;
    for (const catalog::Model& model : catalog::all_models()) {
      const std::string own = text::squeezed(model.model);
      const auto add = [&](const std::string& spelling) {
        catalog::Model& known = all.try_emplace(spelling, model).first->second;
        if (known.target != model.target) known.target = "";
      };
      const std::vector<Word> series = words_in(model.series.substr(0, model.series.find('*')));
      if (!series.empty()) add(series.back().text + own);
      if (!series.empty() && series.front().text == "radeon") add("radeon" + own);
      const bool is_mixed =
          std::ranges::any_of(own, text::is_digit) && std::ranges::any_of(own, text::is_letter);
      const bool is_card = own.ends_with("xt") || own.ends_with("xtx") || own.ends_with("gre");
      if (is_mixed && own.size() >= 4 && (is_card || text::is_letter(own[0]) || own.ends_with("0s"))) {
        add(own);
      }
    }
    return all;
  }();
  return spellings;
}

bool is_ryzen(const Gpu& gpu) { return gpu.name.starts_with("Ryzen"); }

Gpu gpu_of_target(std::string_view target, std::string name = "") {
  Gpu gpu;
  gpu.vendor = catalog::is_nvidia_target(target) ? gpu::Vendor::nvidia : gpu::Vendor::amd;
  gpu.target = target;
  gpu.name = std::move(name);
  gpu.apu = is_apu_target(target);
  return gpu;
}

// A mobile or G-series processor, by its number: "6800u", "7840hs", "5700g".
std::optional<Gpu> gpu_of_processor(std::string_view word) {
  constexpr auto endings = std::to_array<std::string_view>({"u", "h", "hs", "g", "ge"});
  if (word.size() < 5 || !parse_unsigned(word.substr(0, 4)) ||
      std::ranges::count(endings, word.substr(4)) == 0) {
    return std::nullopt;
  }
  const char series = word[0];
  if (series < '2' || series > '8' || (series == '7' && word[2] < '3')) return std::nullopt;
  const std::string_view target = series <= '3'                                                   ? "gfx902"
                                  : series <= '5' || (series == '7' && word.substr(2, 2) == "30") ? "gfx90c"
                                  : series == '6' || (series == '7' && word[2] == '3')            ? "gfx1035"
                                                                                                  : "gfx1103";
  return gpu_of_target(target, "Ryzen's built-in GPU");
}

// The product that these words begin with, and how many of them name it.
std::pair<std::optional<Gpu>, std::size_t> product_at(std::span<const Word> words) {
  std::pair<std::optional<Gpu>, std::size_t> found{std::nullopt, 1};
  std::string spelling;
  for (std::size_t count = 1; count <= std::min<std::size_t>(words.size(), 4); ++count) {
    spelling += words[count - 1].text;
    if (spelling == "strixhalo") return {gpu_of_target("gfx1151"), count};
    const auto model = model_spellings().find(spelling);
    if (model == model_spellings().end() || model->second.target.empty()) continue;
    found = {gpu_of_target(model->second.target, model->second.name()), count};
  }
  return found;
}

// "[1002:744c]", or rocminfo's "Chip ID: 29711(0x740f)".
std::optional<Gpu> gpu_by_id(std::string_view line) {
  const std::size_t at = line.starts_with("Chip ID") ? line.find("(0x") : line.find("[1002:");
  if (at == std::string_view::npos) return std::nullopt;
  const auto id = parse_hex(line.substr(at + (line[at] == '(' ? 3 : 6), 4));
  const auto target = id ? catalog::target_of_device(static_cast<std::uint16_t>(*id)) : std::nullopt;
  return target ? std::optional(gpu_of_target(target->name)) : std::nullopt;
}

// A line in which a runtime gives a device's name and its target.
bool is_listing(std::string_view words) {
  return has_phrase(words, "vmm|gcnarchname|gpu models and configuration|inference compute|amd arch") ||
         words.starts_with(" device ");
}

class GpuReader {
 public:
  explicit GpuReader(const std::string& source) : source_(source) {}

  void read(const Statement& statement) {
    const std::string_view line = std::string_view(statement.text).substr(0, longest_naming_line);
    evidence_ = {source_, statement.line, std::string(line.substr(0, 200))};
    if (read_agent(line)) return;
    const std::vector<Word> words = words_in(line);
    std::vector<Gpu> products;
    for (std::size_t i = 0; i < words.size();) {
      const auto [product, count] = product_at(std::span(words).subspan(i));
      const auto follows_maker = [&](std::size_t back) {
        return i >= back && (words[i - back].text == "ryzen" || words[i - back].text == "amd");
      };
      const auto named = product || !(follows_maker(1) || follows_maker(2) || follows_maker(3))
                             ? product
                             : gpu_of_processor(words[i].text);
      if (named && is_reported(line, words[i])) products.push_back(*named);
      i += count;
    }
    if (auto gpu = gpu_by_id(line); gpu && products.empty()) products.push_back(*gpu);
    const std::vector<std::string> targets = own_targets(line, words);
    if (targets.empty() && products.empty()) return;
    const bool listing = is_listing(spaced_words(line));
    if (listing && targets.size() == 1 && products.size() == 1) {
      add(as_reported(products.front(), targets.front()), true);
      return;
    }
    for (const Gpu& product : products) add(product, listing && !is_ryzen(product));
    for (const std::string& target : targets) add(gpu_of_target(target), listing);
  }

  std::vector<Gpu> finish() {
    end_agent();
    if (std::ranges::any_of(gpus_, [](const Gpu& gpu) { return !is_ryzen(gpu); })) {
      std::erase_if(gpus_, [](const Gpu& gpu) { return is_ryzen(gpu) && !gpu.listed; });
    }
    // The target that an override makes a GPU pose as is no second GPU.
    const std::vector<Gpu> all = gpus_;
    std::erase_if(gpus_, [&](const Gpu& gpu) {
      return gpu.name.empty() && std::ranges::count(all, gpu.target, &Gpu::reported) > 0;
    });
    return std::move(gpus_);
  }

 private:
  static Gpu as_reported(Gpu gpu, const std::string& target) {
    if (gpu.target != target && gpu.is_amd()) gpu.reported = target;
    return gpu;
  }

  static bool is_reported(std::string_view line, const Word& word) {
    const std::string_view before = line.substr(0, word.begin);
    const std::string last =
        spaced_words(before.substr(before.size() - std::min<std::size_t>(before.size(), 40)));
    return !is_hedged(before, line.substr(word.end)) &&
           !has_phrase(last, "works on|worked on|fine on|works fine with");
  }

  // Not those in the name of a file or a flag, nor a list of what a build has.
  static std::vector<std::string> own_targets(std::string_view line, const std::vector<Word>& words) {
    std::vector<std::string> targets;
    for (const Word& word : words) {
      const std::string_view before = line.substr(0, word.begin);
      const bool in_a_name = (!before.empty() && contains("_/-", before.substr(before.size() - 1))) ||
                             line.substr(word.end).starts_with('-') || contains(before, "TARGETS") ||
                             contains(before, "ARCH");
      if (word.text.starts_with("gfx") && catalog::find_target(word.text) && !in_a_name &&
          std::ranges::count(targets, word.text) == 0 && is_reported(line, word)) {
        targets.push_back(word.text);
      }
    }
    return targets.size() > 2 ? std::vector<std::string>() : targets;
  }

  // rocminfo spreads an agent over many lines. The chip's id is the surest of its names.
  bool read_agent(std::string_view line) {
    if (line.starts_with("Agent ") || line.starts_with("Name:")) end_agent();
    if (const auto targets = targets_in(line); line.starts_with("Name:") && !targets.empty()) {
      if (!contains(line, "amdgcn")) {
        agent_ = gpu_of_target(targets.front());
        agent_->evidence = evidence_;
      }
      return true;
    }
    if (!agent_ || (!line.starts_with("Marketing Name:") && !line.starts_with("Chip ID"))) return false;
    std::optional<Gpu> real = gpu_by_id(line);
    const std::vector<Word> words = words_in(line);
    for (std::size_t i = 0; i < words.size() && !real; ++i) {
      real = product_at(std::span(words).subspan(i)).first;
    }
    if (!real) return true;
    if (real->name.empty() && real->target == agent_->target) real->name = agent_->name;
    real->evidence = agent_->evidence;
    agent_ = as_reported(*real, agent_->reported.empty() ? agent_->target : agent_->reported);
    return true;
  }

  void end_agent() {
    if (agent_) add(*std::exchange(agent_, std::nullopt), true);
  }

  void add(Gpu gpu, bool listed) {
    if (gpu.evidence.line == 0) gpu.evidence = evidence_;
    gpu.listed = listed;
    const auto known = std::ranges::find(gpus_, gpu.target, &Gpu::target);
    if (known == gpus_.end()) {
      if (gpus_.size() < most_named_gpus) gpus_.push_back(std::move(gpu));
      return;
    }
    if (known->name.empty() || (is_ryzen(*known) && !is_ryzen(gpu))) known->name = gpu.name;
    if ((listed && !known->listed) || (!gpu.reported.empty() && known->reported.empty())) {
      known->listed = true;
      known->reported = gpu.reported;
      known->evidence = gpu.evidence;
    }
  }

  const std::string& source_;
  Evidence evidence_;
  std::optional<Gpu> agent_;
  std::vector<Gpu> gpus_;
};

}  // namespace

std::vector<std::string> targets_in(std::string_view line) {
  std::vector<std::string> targets;
  const std::vector<Word> words = words_in(line);
  for (std::size_t i = 0; i < words.size(); ++i) {
    std::string name = words[i].text;
    if (name == "sm" && i + 1 < words.size() && parse_unsigned(words[i + 1].text) > 0) {
      name += '_' + words[i + 1].text;
    }
    const bool is_target =
        name.size() <= 7 &&
        (name.starts_with("sm_") || (name.starts_with("gfx") && name.size() >= 6 && text::is_digit(name[3])));
    if (is_target && std::ranges::count(targets, name) == 0) targets.push_back(name);
  }
  return targets;
}

bool is_apu_target(std::string_view target) {
  const auto generation =
      target.starts_with("gfx") ? catalog::find_generation(std::nullopt, target, "") : std::nullopt;
  return generation && generation->atomics == catalog::Generation::Atomics::built_in;
}

std::vector<Gpu> gpus_in(std::span<const Statement> statements, const std::string& source) {
  GpuReader reader(source);
  for (const Statement& statement : statements) reader.read(statement);
  return reader.finish();
}

}  // namespace keel::doctor
