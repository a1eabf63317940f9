// Completion for bash, zsh and fish, from the commands' own definitions.
#include "base/strings.hpp"
#include "cli/command.hpp"
#include "doctor/causes.hpp"

namespace keel::cli {
namespace {

struct Candidates {
  std::string words;  // With spaces between.
  bool files = false;
};

// By the name that the help gives a value or an operand.
Candidates candidates_for(const Command& command, std::string_view name) {
  std::vector<std::string> words;
  const auto is_any = [&](std::string_view names) { return std::ranges::count(split(names, ' '), name) > 0; };
  if (command.name == "metric" && is_any("WHAT NAME")) {
    for (const MetricInfo& metric : metric_table) words.emplace_back(metric.name);
  } else if (command.name == "doctor" && name == "ID") {
    for (const doctor::Cause& cause : doctor::all_causes()) words.emplace_back(cause.id);
  } else if (name == "SHELL") {
    words = {"bash", "zsh", "fish"};
  } else if (name == "TOPIC") {
    for (const Command& one : all_commands()) words.push_back(one.name);
  } else if (command.name == "patch" && name == command.operand_name) {
    words = {"hostcall"};
  } else if (contains(name, "|")) {
    for (const std::string_view word : split(name, '|')) words.emplace_back(word);
  }
  return {join(words, " "), is_any("FILE PATH DIR OUT INPUT WHAT ARGUMENTS CMD COMMAND")};
}

std::string single_quoted(std::string_view text, std::string_view to_escape = "") {
  std::string out = "'";
  for (const char c : text) {
    out += c == '\'' ? "'\\''" : contains(to_escape, {&c, 1}) ? std::string{'\\', c} : std::string(1, c);
  }
  return out + '\'';
}

std::string bash_script() {
  std::string cases, names;
  const auto action = [](const Candidates& found) {
    return formatted("words='{}' files={:d}", found.words, found.files);
  };
  for (const Command& command : all_commands()) {
    names += command.name + ' ';
    std::string flags = "--help";
    for (const Option& option : options_of(command)) {
      for (const std::string_view name : split(option.names, ',')) {
        flags.append(" ").append(name);
        if (option.takes != Option::Takes::nothing) {
          cases += formatted("    {}:{}) {} ;;&\n", command.name, name,
                             action(candidates_for(command, option.value_name)) + " valued=1");
        }
      }
    }
    cases += formatted("    {}:*) flags='{}'; ((valued)) || {} ;;\n", command.name, flags,
                       action(candidates_for(command, command.operand_name)));
  }
  std::string common = "--help --version", valued;
  for (const Option& option : common_options()) {
    common += ' ' + option.key();
    for (const std::string_view name :
         split(option.takes == Option::Takes::nothing ? "" : std::string_view(option.names), ',')) {
      valued.append(valued.empty() ? "" : "|").append(name);
    }
  }
  return formatted(R"sh(_gpukeel() {{
  local current=${{COMP_WORDS[COMP_CWORD]}} previous=${{COMP_WORDS[COMP_CWORD - 1]}} command='' i
  local words='{0}' flags='{1}' files=0 valued=0
  # The shell takes --root=x for three words.
  [[ $current == = ]] && current=''
  [[ $previous == = ]] && previous=${{COMP_WORDS[COMP_CWORD - 2]}}
  for ((i = 1; i < COMP_CWORD; i++)); do
    case ${{COMP_WORDS[i]}} in
      --) # The rest is another command's.
        if declare -F _command_offset >/dev/null; then
          _command_offset $((i + 1))
        elif ((i + 1 == COMP_CWORD)); then
          mapfile -t COMPREPLY < <(compgen -c -- "$current")
        else
          mapfile -t COMPREPLY < <(compgen -f -- "$current")
        fi
        return
        ;;
      {2}) [[ ${{COMP_WORDS[++i]}} != = ]] || ((++i)) ;;
      -*) ;;
      *) command=${{command:-${{COMP_WORDS[i]}}}} ;;
    esac
  done
  case $command:$previous in
    :--root) words='' files=1 ;;
{3}  esac
  [[ $current == -* ]] && words=$flags files=0
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current"; ((files)) && compgen -f -- "$current")
  ((!files)) || compopt -o filenames 2>/dev/null || true
}}
complete -F _gpukeel gpukeel
)sh",
                   names, common, valued, cases);
}

std::string zsh_script() {
  const auto action = [](const Candidates& found) {
    return found.words.empty() ? std::string(found.files ? "_files" : " ")
                               : formatted("{{compadd {}{}}}", found.words, found.files ? "; _files" : "");
  };
  const auto specifications = [&](const Command& command, const std::vector<Option>& options) {
    std::string out;
    for (const Option& option : options) {
      for (const std::string_view name : split(option.names, ',')) {
        out += formatted(" \\\n        '*{}{}['{}']'", name,
                         option.takes != Option::Takes::nothing && name.starts_with("--") ? "=" : "",
                         single_quoted(option.help, "[]:\\"));
        if (option.takes == Option::Takes::nothing) continue;
        out += formatted("{}:{}:{}", option.takes == Option::Takes::value_or_nothing ? ":" : "",
                         single_quoted(option.value_name, ":"),
                         single_quoted(action(candidates_for(command, option.value_name))));
      }
    }
    return out;
  };
  std::string names, cases;
  for (const Command& command : all_commands()) {
    names += "\n    " + single_quoted(command.name + ':' + command.summary);
    const std::string operand =
        passes_status_on(command.name) ? " '*:::command:_normal'"
        : command.operand_name.empty()
            ? ""
            : ' ' + single_quoted("*:operand:" + action(candidates_for(command, command.operand_name)));
    cases += formatted("    {})\n      _arguments -S{}{} ;;\n", command.name,
                       specifications(command, options_of(command)), operand);
  }
  return formatted(R"sh(#compdef gpukeel
_gpukeel() {{
  local context state state_descr line
  local -A opt_args
  local -a known=({})
  _arguments -C{} '1:command:{{_describe command known}}' '*::argument:->rest' && return
  [[ $state == rest ]] && case $words[1] in
{}  esac
}}
if [[ $funcstack[1] == _gpukeel ]]; then _gpukeel "$@"; else compdef _gpukeel gpukeel; fi
)sh",
                   names, specifications({}, common_options()), cases);
}

std::string fish_script() {
  const auto action = [](const Candidates& found) {
    return (found.files ? " -F" : " -f") + (found.words.empty() ? "" : " -a " + single_quoted(found.words));
  };
  std::string names;
  for (const Command& command : all_commands()) names += ' ' + command.name;
  std::string out = formatted(R"sh(function __gpukeel_is_first
    not __fish_seen_subcommand_from{}
end
function __gpukeel_in_command
    contains -- -- (commandline -opc)
end
function __gpukeel_complete_command
    set -l words (commandline -opc)
    set -e words[1..(contains -i -- -- $words)]
    complete -C (string join ' ' -- (string escape -- $words) (commandline -ct)"")
end
complete -c gpukeel -f
complete -c gpukeel -n __gpukeel_is_first -l root -r -F
complete -c gpukeel -n __gpukeel_in_command -a '(__gpukeel_complete_command)'
)sh",
                              names);
  for (const Command& command : all_commands()) {
    out += formatted("complete -c gpukeel -n __gpukeel_is_first -a {} -d {}\n", command.name,
                     single_quoted(command.summary));
    const std::string start =
        formatted("complete -c gpukeel -n '__fish_seen_subcommand_from {}'", command.name);
    if (!command.operand_name.empty()) {
      out += start + action(candidates_for(command, command.operand_name)) + '\n';
    }
    for (const Option& option : options_of(command)) {
      out += start;
      for (const std::string_view name : split(option.names, ',')) {
        out += name.starts_with("--") ? formatted(" -l {}", name.substr(2))
                                      : formatted(" -s {}", name.substr(1));
      }
      if (option.takes != Option::Takes::nothing) {
        out += " -r" + action(candidates_for(command, option.value_name));
      }
      out += formatted(" -d {}\n", single_quoted(option.help));
    }
  }
  return out;
}

Outcome run_completion(Invocation& call) {
  const std::string shell = call.operands.size() == 1 ? call.operands[0] : "";
  if (shell != "bash" && shell != "zsh" && shell != "fish") return fail("completion takes bash, zsh or fish");
  return print_text(call, shell == "bash" ? bash_script() : shell == "zsh" ? zsh_script() : fish_script());
}

}  // namespace

Command completion_command() {
  return {"completion", "Write a shell's completion script",     "SHELL",       "bash, zsh or fish",
          {},           "  eval \"$(gpukeel completion bash)\"", run_completion};
}

}  // namespace keel::cli
