// The only file that includes CLI11, which is slow to compile.
#include "cli/arguments.hpp"

#include <CLI/CLI.hpp>

#include "base/strings.hpp"

namespace keel::cli {
namespace {

void add_options(CLI::App& app, const std::vector<Option>& options, Invocation& invocation) {
  for (const Option& option : options) {
    const auto store = [&invocation, key = option.key()](const CLI::results_t& values) {
      std::vector<std::string>& stored = invocation.options[key];
      stored.insert(stored.end(), values.begin(), values.end());
      return true;
    };
    if (option.takes == Option::Takes::nothing) {
      app.add_flag_callback(option.names, [store] { store({}); }, option.help)->disable_flag_override();
      continue;
    }
    CLI::Option* added = app.add_option(option.names, store, option.help)->type_name(option.value_name);
    added->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
    if (option.takes == Option::Takes::value_or_nothing) added->expected(0, 1);
  }
}

Error unexpected_word(const std::string& word, const Command* named, const std::vector<Command>& commands) {
  const bool is_option = word.size() > 1 && word.starts_with('-');
  if (!is_option && named != nullptr) {
    return {formatted("{} does not take \"{}\"; to choose GPUs, use --gpu", named->name, word)};
  }
  std::vector<std::string> known;
  if (is_option) {
    for (const Option& option : common_options()) known.push_back(option.key());
    for (const Option& option : (named != nullptr ? *named : commands.front()).options) {
      known.push_back(option.key());
    }
  } else {
    for (const Command& command : commands) known.push_back(command.name);
  }
  const auto guess = closest(word, {known.begin(), known.end()});
  return {formatted("there is no {} \"{}\"; {}", is_option ? "option" : "command", word,
                    guess ? formatted("did you mean {}?", *guess)
                          : formatted("see gpukeel {}--help", named != nullptr ? named->name + ' ' : ""))};
}

}  // namespace

Result<const Command*> parse_arguments(int count, char** words, const std::vector<Command>& commands,
                                       Invocation& invocation) {
  CLI::App app(program_summary, "gpukeel");
  app.set_help_flag("-h,--help", "Show this help");
  app.allow_extras()->require_subcommand(0, 1)->group("Commands");
  app.get_formatter()->column_width(24);
  app.get_formatter()->label("SUBCOMMAND", "COMMAND");
  app.set_version_flag("-V,--version", "gpukeel " GPUKEEL_VERSION, "Show the version");
  add_options(app, common_options(), invocation);
  for (const Command& command : commands) {
    CLI::App& sub = *app.add_subcommand(command.name, command.summary);
    // Declaring an option takes CLI11 microseconds, so a command that is not named goes without.
    if (std::find(words, words + count, command.name) == words + count) continue;
    add_options(sub, options_of(command), invocation);
    if (!command.operand_name.empty()) {
      sub.add_option(command.operand_name, invocation.operands, command.operand_help)->type_name("");
    }
    sub.footer("Examples:\n" + command.examples);
  }
  app.footer(concatenated(
      {"With no command, gpukeel lists the GPUs. `gpukeel COMMAND --help` says more.\nExit status: ",
       exit_statuses}));

  try {
    app.parse(count, words);
  } catch (const CLI::CallForHelp&) {
    return print(app.help()).map([](Exit) -> const Command* { return nullptr; });
  } catch (const CLI::CallForVersion&) {
    return print(app.version() + '\n').map([](Exit) -> const Command* { return nullptr; });
  } catch (const CLI::ParseError& error) {
    return fail("{}; see gpukeel --help", error.what());
  }
  const auto named =
      std::ranges::find_if(commands, [&](const Command& one) { return app.got_subcommand(one.name); });
  const Command* command = named == commands.end() ? nullptr : &*named;
  for (const std::string& word : app.remaining(true)) {
    if (word != "--") return tl::unexpected(unexpected_word(word, command, commands));
  }
  return command != nullptr ? command : &commands.front();
}

}  // namespace keel::cli
