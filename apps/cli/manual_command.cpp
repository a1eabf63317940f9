// Man pages, from the commands' own definitions.
#include "base/strings.hpp"
#include "base/user_file.hpp"
#include "cli/command.hpp"

namespace keel::cli {
namespace {

std::string roff(std::string_view text) {
  std::string out = "\\&";  // So that no line is taken for a request.
  for (const char c : text) {
    out += c == '\\' ? "\\e" : c == '-' ? "\\-" : c == '\'' ? "\\(aq" : std::string(1, c);
  }
  return out;
}

std::string page_name(const Command* command) {
  return command == nullptr ? "gpukeel" : "gpukeel-" + command->name;
}

std::string options_section(const std::vector<Option>& options) {
  std::string out = ".SH OPTIONS\n";
  for (const Option& option : options) {
    const auto names = split(option.names, ',');
    out += formatted(".TP\n\\fB{}\\fR \\fI{}\\fR\n{}\n", roff(join({names.begin(), names.end()}, ", ")),
                     roff(option.value_name), roff(option.help));
  }
  return out;
}

std::string overview() {
  std::string out =
      ".SH SYNOPSIS\n.B gpukeel\n[\\fICOMMAND\\fR] [\\fIOPTIONS\\fR]\n.SH DESCRIPTION\nWith no command, it "
      "lists the GPUs. It needs no root, and never writes to a GPU.\n.SH COMMANDS\n";
  for (const Command& command : all_commands()) {
    out += formatted(".TP\n.BR gpukeel\\-{} (1)\n{}\n", command.name, roff(command.summary));
  }
  return out + options_section(common_options()) +
         ".SH ENVIRONMENT\n.TP\n.B GPUKEEL_ROOT\nThe same as \\-\\-root.\n.TP\n.B NO_COLOR\nWrite no "
         "colour.\n";
}

std::string details(const Command& command) {
  std::string out = formatted(".SH SYNOPSIS\n.B gpukeel {}\n[\\fIOPTIONS\\fR]\n", command.name);
  if (!command.operand_name.empty()) {
    out += formatted("[\\fI{0}\\fR]...\n.SH ARGUMENTS\n.TP\n.I {0}\n{1}\n", command.operand_name,
                     roff(command.operand_help));
  }
  out += options_section(options_of(command)) + ".SH EXAMPLES\n.nf\n";
  for (const std::string_view line : split(command.examples, '\n')) out += roff(trim(line)) + '\n';
  return out + ".fi\n";
}

std::string page_of(const Command* command) {
  const std::string name = page_name(command);
  return formatted(
      ".TH {0} 1 \"\" \"gpukeel {1}\" \"User Commands\"\n.SH NAME\n{0} \\- {2}\n{3}.SH EXIT STATUS\n{4}\n.SH "
      "SEE ALSO\n{5}The guides in share/doc/gpukeel.\n",
      name, GPUKEEL_VERSION, roff(command == nullptr ? program_summary : command->summary),
      command == nullptr ? overview() : details(*command),
      passes_status_on(name.substr(name.find('-') + 1))
          ? "That of its command; 125 for its own failure, 126 if the command cannot be run, 127 if it is "
            "not found."
          : exit_statuses,
      command == nullptr ? "" : ".BR gpukeel (1).\n");
}

Outcome run_manual(Invocation& call) {
  std::vector<const Command*> pages{nullptr};
  for (const Command& command : all_commands()) pages.push_back(&command);
  if (const auto folder = call.value("--output")) {
    if (!call.operands.empty()) return fail("--output writes every page, so name no command");
    for (const Command* page : pages) {
      KEEL_TRY(write_output(formatted("{}/{}.1", *folder, page_name(page)), page_of(page)));
    }
    return Exit::fine;
  }
  if (call.operands.size() > 1) return fail("manual takes one command");
  const auto page =
      std::ranges::find(pages, call.operands.empty() ? "gpukeel" : "gpukeel-" + call.operands[0], page_name);
  if (page == pages.end()) return fail("there is no command \"{}\"; see gpukeel --help", call.operands[0]);
  return print_text(call, page_of(*page));
}

}  // namespace

Command manual_command() {
  return {"manual",
          "Write a man page",
          "TOPIC",
          "A command; without one, the overview",
          {{"-o,--output", Option::Takes::value, "DIR", "Write every page into this folder"}},
          "  gpukeel manual measure | man -l -",
          run_manual};
}

}  // namespace keel::cli
