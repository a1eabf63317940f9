#include "doctor/cures.hpp"

#include "catalog/embedded.hpp"
#include "catalog/tsv.hpp"

namespace keel::doctor {
namespace {

constexpr auto words_for_tags = std::to_array<std::pair<std::string_view, std::string_view>>(
    {{"amd", "AMD"},
     {"nvidia", "NVIDIA"},
     {"docker", "Docker"},
     {"lxc", "LXC"},
     {"apptainer", "Apptainer"},
     {"container", "container"},
     {"vm", "virtual machine"},
     {"wsl", "WSL"},
     {"ubuntu", "Ubuntu"},
     {"debian|ubuntu", "Debian or Ubuntu"},
     {"fedora|rhel|suse", "Fedora, RHEL or SUSE"},
     {"arch", "Arch Linux"}});

std::string_view boot_option_of(std::string_view cause) {
  return cause == "runtime-pm"           ? "amdgpu.runpm=0"
         : cause == "pci-bar-unassigned" ? "pci=realloc"
                                         : "iommu=pt";
}

class Prescriber {
 public:
  Prescriber(const Finding& finding, std::string_view distribution) : finding_(finding) {
    if (!system_.find(distribution)) {
      system_ = catalog::Rows(catalog::doctor_distributions());
      system_.next();
    }
  }

  // `holds` gives what to put before a step, or nothing to leave it out.
  template <class Holds>
  void add_steps(std::vector<Step>& steps, std::string_view cause, const Holds& holds) {
    for (catalog::Rows rows(catalog::doctor_cures()); rows.find(cause);) {
      const std::optional<std::string> label = holds(rows["when"]);
      if (!label) continue;
      if (rows["say"].starts_with('@')) {
        add_steps(steps, rows["say"], holds);
        continue;
      }
      Step& step = steps.emplace_back(Step{*label + filled(rows["say"]), {}});
      for (std::string_view rest = rows["run"]; !rest.empty();) {
        const std::size_t end = std::min(rest.find(";;"), rest.size());
        step.commands.push_back(filled(trim(rest.substr(0, end))));
        rest.remove_prefix(std::min(end + 2, rest.size()));
      }
    }
  }

  std::string filled(std::string_view pattern) {
    std::string out;
    while (contains(pattern, "{")) {
      out += take_until(pattern, '{');
      const std::string_view name =
          pattern.substr(0, pattern.find_first_not_of("abcdefghijklmnopqrstuvwxyz_"));
      if (name.empty()) {  // The shell's or awk's own.
        out += '{';
        continue;
      }
      pattern.remove_prefix(name.size() + 1);
      out += value_called(name);
    }
    return out.append(pattern);
  }

  std::string_view system(std::string_view column) const { return system_[column]; }
  bool used_system() const { return used_system_; }

 private:
  std::string value_called(std::string_view name) {
    if (const auto own = finding_.values.find(name); own != finding_.values.end()) return own->second;
    if (name == "module") return finding_.vendor == gpu::Vendor::nvidia ? "nvidia" : "amdgpu";
    if (name == "node") return "/dev/kfd";
    if (name == "option") return std::string(boot_option_of(finding_.id));
    if (const std::string_view command = system_[name]; !command.empty()) {
      used_system_ = true;
      return filled(command);
    }
    std::string blank(name);
    for (char& c : blank) c = c == '_' ? c : static_cast<char>(c - 'a' + 'A');
    return blank;
  }

  const Finding& finding_;
  catalog::Rows system_{catalog::doctor_distributions()};
  bool used_system_ = false;
};

}  // namespace

std::optional<std::string_view> distribution_called(std::string_view id) {
  for (catalog::Rows rows(catalog::doctor_distributions()); rows.next();) {
    if (std::ranges::count(split(rows["ids"], ','), id) > 0) return rows["id"];
  }
  return std::nullopt;
}

void prescribe(Finding& finding, const Facts& facts) {
  const Cause& cause = *find_cause(finding.id);
  const bool is_outside = cause.is_on_host && facts.in_container();
  const Seen named = facts.seen(Sign::distribution);
  // A container's distribution says nothing about its host's.
  const std::string distribution = !facts.has_machine ? named.value()
                                   : is_outside       ? ""
                                                      : named.in_state().value();
  Prescriber prescriber(finding, distribution);
  if (!finding.vendor) {
    finding.of(facts.has(gpu::Vendor::nvidia) && !facts.has(gpu::Vendor::amd) ? gpu::Vendor::nvidia
                                                                              : gpu::Vendor::amd);
  }

  const auto is_tagged = [&](std::string_view tag) {
    const bool wanted = !tag.starts_with('!');
    tag.remove_prefix(wanted ? 0 : 1);
    return wanted == (finding.tags.contains(tag) || finding.values.contains(tag) ||
                      tag == name_of(*finding.vendor) || tag == prescriber.system("id") ||
                      (tag == "container" ? facts.in_container() : facts.is_in(tag)));
  };
  const auto holds = [&](std::string_view when) {
    const auto holds_one = [&](std::string_view tags) {
      return std::ranges::any_of(split(tags, '|'), is_tagged);
    };
    return std::ranges::all_of(split(when, ','), holds_one) ? std::optional<std::string>("") : std::nullopt;
  };
  std::vector<Step> steps;
  if (is_outside) steps.push_back({"Do this on the host, not in the container.", {}});
  prescriber.add_steps(steps, cause.id, holds);
  std::ranges::move(finding.fix, std::back_inserter(steps));
  if (prescriber.used_system() && distribution.empty()) {
    steps.push_back(
        {formatted("The distribution is not known, so these commands are {}'s.", prescriber.system("name")),
         {}});
  }
  finding.fix = std::move(steps);
  finding.confirm = {std::string(cause.expect), {prescriber.filled(cause.confirm)}};
}

std::vector<Step> all_steps(const Cause& cause) {
  std::vector<Step> steps;
  const Finding blank(cause.id, "");
  Prescriber(blank, "").add_steps(steps, cause.id, [](std::string_view when) {
    std::vector<std::string> places;
    for (const auto& [tag, words] : words_for_tags) {
      if (std::ranges::count(split(when, ','), tag) > 0) places.emplace_back(words);
    }
    return std::optional(places.empty() ? "" : formatted("({}) ", join(places, ", ")));
  });
  // A step for a value that is known has a twin for when it is not.
  const auto twins = std::ranges::unique(steps, {}, &Step::text);
  steps.erase(twins.begin(), twins.end());
  return steps;
}

Step confirmation(const Cause& cause) {
  const Finding blank(cause.id, "");
  return {std::string(cause.expect), {Prescriber(blank, "").filled(cause.confirm)}};
}

}  // namespace keel::doctor
