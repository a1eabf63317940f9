#include <unistd.h>

#include <limits>

#include "cli/top_layout.hpp"
#include "cli/top_terminal.hpp"
#include "cli/watching.hpp"
#include "report/prometheus.hpp"

namespace keel::cli {
namespace {

constexpr std::chrono::milliseconds shortest_refresh{100};
constexpr std::size_t width_without_a_terminal = 100;

// False to leave.
bool obey(top::Model& model, int key) {
  if (key == top::Key::resized) return true;
  if (key == top::Key::hung_up) return false;
  if (std::exchange(model.helping, false)) return true;
  const std::size_t last = std::max<std::size_t>(model.view().gpus.size(), 1) - 1;
  switch (key) {
    case 'q':
    case 'Q': return false;
    case 'k':
    case top::Key::up: model.selected -= model.selected > 0 ? 1 : 0; break;
    case 'j':
    case top::Key::down: model.selected = std::min(model.selected + 1, last); break;
    case top::Key::home: model.selected = 0; break;
    case top::Key::end: model.selected = last; break;
    case top::Key::page_up: model.first_process -= std::min(model.first_process, model.process_rows); break;
    case top::Key::page_down: model.first_process += model.process_rows; break;
    case 's':
      model.order =
          static_cast<top::Order>((static_cast<std::size_t>(model.order) + 1) % top::order_names.size());
      break;
    case 'r': model.reversed = !model.reversed; break;
    case 'f': model.only_selected = !model.only_selected; break;
    case 'g': model.with_graphs = !model.with_graphs; break;
    case 'h':
    case '?': model.helping = true; break;
    default: break;
  }
  return true;
}

Outcome print_once(top::Model& model) {
  top::Canvas canvas(width_without_a_terminal, std::numeric_limits<std::size_t>::max(), false);
  draw_once(canvas, model);
  std::string out;
  for (const top::Line& line : canvas.lines()) {
    for (const top::Span& span : line) out += span.text;
    out.erase(out.find_last_not_of(' ') + 1).push_back('\n');
  }
  return print(out);
}

Outcome run_top(Invocation& call) {
  using Clock = watch::Watch::Clock;
  const auto interval = parse_duration(call.value("--interval").value_or("1"), "--interval");
  KEEL_TRY(interval);
  if (*interval < shortest_refresh) return fail("--interval is 100ms at the least");
  const auto opened = open_watch(call, true);
  KEEL_TRY(opened);
  watch::Watch& watch = **opened;
  if (call.json()) return print(report::view_json(watch.view()));
  top::Model model(watch.view());
  if (::isatty(STDIN_FILENO) == 0 || ::isatty(STDOUT_FILENO) == 0) return print_once(model);

  const auto terminal = top::Terminal::open(call.has("--ascii"), Invocation::colour());
  KEEL_TRY(terminal);
  for (Clock::time_point refresh = Clock::now() + *interval;;) {
    top::Canvas canvas = (*terminal)->blank();
    draw_screen(canvas, model);
    (*terminal)->show(canvas);
    int key = top::Key::none;
    // At least once, so that keys are heard even if every view is late.
    for (bool first = true; key == top::Key::none && (first || Clock::now() < refresh); first = false) {
      key = top::Terminal::next_key(std::min(watch.tick(), refresh));
    }
    if (key != top::Key::none && !obey(model, key)) return Exit::fine;
    if (Clock::now() < refresh) continue;
    model.update(watch.view());
    refresh += ((Clock::now() - refresh) / *interval + 1) * *interval;
  }
}

}  // namespace

Command top_command() {
  using enum Option::Takes;
  return {"top",
          "A live screen of gauges, graphs and processes",
          "",
          "",
          {
              {"-i,--interval", value, "TIME", "Refresh at this interval (1s)"},
              {"--ascii", nothing, "", "Draw with ASCII alone"},
              keep_awake_option(),
          },
          "  gpukeel top\n  gpukeel top --interval 100ms --gpu 0",
          run_top};
}

}  // namespace keel::cli
