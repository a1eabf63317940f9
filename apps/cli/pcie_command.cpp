#include <algorithm>

#include "archive/compression.hpp"
#include "base/strings.hpp"
#include "base/user_file.hpp"
#include "cli/command.hpp"
#include "report/pcie.hpp"

namespace keel::cli {
namespace {

Exit exit_for(pci::Answer answer) {
  return answer == pci::Answer::yes ? Exit::fine : answer == pci::Answer::no ? Exit::no : Exit::cannot_tell;
}

Outcome print_survey(const Invocation& call, const machine::Machine* machine,
                     const machine::PcieSurvey& survey) {
  return print(call.json() ? report::pcie_json(machine, survey)
                           : report::pcie_text(machine, survey, Invocation::colour()),
               exit_for(survey.all_well));
}

Outcome look_up_platform(const Invocation& call) {
  KEEL_TRY(call.refuse_together("--lookup", {"--gpu"}));
  // A name of several words needs no quotes.
  std::vector<std::string> words = call.options.at("--lookup");
  words.insert(words.end(), call.operands.begin(), call.operands.end());
  const std::string name(trim(join(words, " ")));
  const auto platforms = name.empty() ? catalog::all_platforms() : catalog::find_platforms(name);
  const auto answer = name.empty() ? std::optional(true) : slots_do_atomics(platforms);
  return print(call.json() ? report::lookup_json(name, platforms)
                           : report::lookup_text(name, platforms, Invocation::colour()),
               answer ? exit_for(pci::answer_of(*answer)) : Exit::cannot_tell);
}

bool is_tar_archive(const archive::Source& source) {
  std::string header(512, '\0');
  return archive::fill(source, header) && header.substr(257, 5) == "ustar";
}

Result<std::string> read_paste(const std::string& path) {
  const auto bytes = read_input(path, machine::largest_paste);
  KEEL_TRY(bytes);
  if (const auto source = archive::decompressed(archive::source_of(*bytes), machine::largest_paste);
      source && is_tar_archive(*source)) {
    return fail("{} is an archive; to read a snapshot, run: gpukeel pcie --root {}", input_name(path), path);
  }
  return archive::decompress(*bytes, machine::largest_paste).map_error([&](const Error& error) {
    return Error{formatted("cannot use {}: {}", input_name(path), error.message)};
  });
}

Result<machine::Selection> choose_pasted_gpus(const machine::PcieFacts& facts,
                                              const std::vector<std::string>& names) {
  machine::Selection chosen;
  for (const std::string& name : names) {
    const std::size_t before = chosen.size();
    const auto address = PciAddress::parse(name);
    for (std::size_t i = 0; i < facts.gpus.size(); ++i) {
      auto own = facts.gpus[i].address;
      if (own && std::ranges::count(name, ':') == 1) own->domain = 0;
      if (address ? own == address : parse_unsigned(name) == i) chosen.push_back(i);
    }
    if (chosen.size() == before) {
      return fail("the text shows no GPU \"{}\"; give an index or a PCI address", name);
    }
  }
  return chosen;
}

Outcome judge_pastes(const Invocation& call) {
  for (const char* option : {"--root", "--example"}) {
    if (call.has(option)) return fail("{} names a machine, so it cannot be used with a FILE", option);
  }
  std::vector<std::string> pastes;
  std::size_t size = 0;
  for (const std::string& path : call.operands) {
    auto paste = read_paste(path);
    KEEL_TRY(paste);
    size += paste->size();
    if (size > machine::largest_paste) {
      return fail("together the files are larger than the limit of {} MiB", machine::largest_paste >> 20U);
    }
    pastes.push_back(std::move(*paste));
  }
  const auto facts = machine::pcie_from_pastes(pastes);
  if (!facts) {
    return fail("cannot use {}: {}", pastes.size() == 1 ? input_name(call.operands.front()) : "the files",
                facts.error().message);
  }
  if (!call.has("--gpu")) return print_survey(call, nullptr, survey_pcie(*facts));
  const auto chosen = choose_pasted_gpus(*facts, call.items("--gpu"));
  KEEL_TRY(chosen);
  return print_survey(call, nullptr, survey_pcie(*facts, *chosen));
}

Outcome run_pcie(Invocation& call) {
  if (call.has("--lookup")) return look_up_platform(call);
  if (!call.operands.empty()) return judge_pastes(call);
  const auto chosen = call.open_gpus();
  KEEL_TRY(chosen);
  return print_survey(call, &chosen->machine, survey_pcie(gather_pcie(chosen->machine), chosen->gpus));
}

}  // namespace

Command pcie_command() {
  return {"pcie",
          "PCIe atomics, link, BAR and peer-to-peer",
          "FILE",
          "Pasted lspci or dmesg text, up to 32 MiB; - is stdin",
          {{"--lookup", Option::Takes::value_or_nothing, "NAME", "Look up a CPU or chipset, or list all"}},
          "  gpukeel pcie\n"
          "  sudo lspci -nnvvxxx | gpukeel pcie -\n"
          "  gpukeel pcie bug-report.txt dmesg.txt\n"
          "  gpukeel pcie --lookup i5-11400F",
          run_pcie};
}

}  // namespace keel::cli
