#include "cli/top_terminal.hpp"

#include <langinfo.h>
#include <poll.h>
#include <termios.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <clocale>
#include <csignal>

#include "cli/isolation.hpp"

#define NCURSES_NOMACROS
#include <curses.h>

namespace keel::cli::top {
namespace {

// What a signal handler needs, which may not call ncurses.
termios modes_before;
std::array<char, 256> farewell;
volatile std::sig_atomic_t farewell_size = 0;

void restore_and_leave(int signal) {
  (void)std::signal(SIGTTOU, SIG_IGN);
  if (farewell_size > 0) {
    ::tcsetattr(STDIN_FILENO, TCSANOW, &modes_before);
    [[maybe_unused]] const auto written =
        ::write(STDOUT_FILENO, farewell.data(), static_cast<std::size_t>(farewell_size));
  }
  if (signal == SIGSEGV || signal == SIGBUS || signal == SIGABRT || signal == SIGFPE || signal == SIGILL) {
    (void)std::signal(signal, SIG_DFL);
    (void)std::raise(signal);
    return;
  }
  leave_now(128 + signal);
}

std::string capability(const char* name) {
  const char* const found = ::tigetstr(name);
  std::string text = found == nullptr ? "" : found;
  // A delay, which only ncurses's own output understands.
  while (text.find("$<") != std::string::npos) {
    const std::size_t from = text.find("$<");
    text.erase(from, text.find('>', from) == std::string::npos ? std::string::npos
                                                               : text.find('>', from) + 1 - from);
  }
  return text;
}

void prepare_farewell() {
  std::string text = capability("sgr0") + capability("op") + capability("cnorm") + capability("rmkx");
  text += capability("rmcup").empty() ? "\r\n" : capability("rmcup");
  farewell_size = static_cast<int>(text.copy(farewell.data(), farewell.size()));
  for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGPWR, SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU,
                           SIGSEGV, SIGBUS, SIGABRT, SIGFPE, SIGILL}) {
    if (!was_ignored(signal)) (void)std::signal(signal, restore_and_leave);
  }
}

constexpr std::array<std::pair<Ink, short>, 5> colours{{{Ink::green, COLOR_GREEN},
                                                        {Ink::yellow, COLOR_YELLOW},
                                                        {Ink::red, COLOR_RED},
                                                        {Ink::cyan, COLOR_CYAN},
                                                        {Ink::magenta, COLOR_MAGENTA}}};

}  // namespace

Result<std::unique_ptr<Terminal>> Terminal::open(bool ascii, bool colour) {
  (void)std::setlocale(LC_CTYPE, "");
  ::tcgetattr(STDIN_FILENO, &modes_before);
  // Over ssh the far side often does not know a new terminal's name, and all of those follow xterm.
  if (::newterm(nullptr, stdout, stdin) == nullptr && ::newterm("xterm", stdout, stdin) == nullptr) {
    return fail("no description of this terminal was found; set TERM, or use gpukeel metric --watch");
  }
  std::unique_ptr<Terminal> terminal(new Terminal);
  if (capability("cup").empty()) {
    return fail("this terminal cannot move its cursor; set TERM, or use gpukeel metric --watch");
  }
  prepare_farewell();
  // The Linux console's fonts lack most of the blocks.
  terminal->unicode_ = !ascii && std::string_view(::nl_langinfo(CODESET)) == "UTF-8" &&
                       std::string_view(::termname()) != "linux";
  terminal->colour_ = colour && ::has_colors() && ::start_color() == OK;
  if (terminal->colour_) {
    const short background = ::use_default_colors() == OK ? -1 : COLOR_BLACK;
    for (const auto& [ink, number] : colours) ::init_pair(static_cast<short>(ink), number, background);
  }
  ::cbreak();
  ::noecho();
  ::curs_set(0);
  ::keypad(stdscr, true);
  ::set_escdelay(50);
  return terminal;
}

Terminal::~Terminal() {
  ::endwin();
  farewell_size = 0;
}

Canvas Terminal::blank() const {
  return {static_cast<std::size_t>(std::max(COLS, 1)), static_cast<std::size_t>(std::max(LINES, 1)),
          unicode_};
}

void Terminal::show(const Canvas& canvas) const {
  ::werase(stdscr);
  int row = 0;
  for (const Line& line : canvas.lines()) {
    ::wmove(stdscr, row++, 0);
    for (const Span& span : line) {
      const attr_t style = span.ink == Ink::inverse                          ? A_REVERSE
                           : span.ink == Ink::faint                          ? A_DIM
                           : span.ink == Ink::strong || span.ink == Ink::red ? A_BOLD
                                                                             : A_NORMAL;
      ::wattr_set(stdscr, style, colour_ && span.ink >= Ink::green ? static_cast<short>(span.ink) : short{0},
                  nullptr);
      ::waddstr(stdscr, span.text.c_str());
    }
  }
  ::wrefresh(stdscr);
}

int Terminal::next_key(std::chrono::steady_clock::time_point until) {
  const auto wait = std::chrono::ceil<std::chrono::milliseconds>(until - std::chrono::steady_clock::now());
  ::wtimeout(stdscr, static_cast<int>(std::max<long>(wait.count(), 0)));
  switch (const int key = ::wgetch(stdscr)) {
    case KEY_UP: return Key::up;
    case KEY_DOWN: return Key::down;
    case KEY_HOME: return Key::home;
    case KEY_END: return Key::end;
    case KEY_PPAGE: return Key::page_up;
    case KEY_NPAGE: return Key::page_down;
    case KEY_RESIZE: return Key::resized;
    case '\f': ::clearok(curscr, true); return Key::resized;
    case ERR: break;
    default: return key;
  }
  // Under nohup, no signal tells that the terminal has gone.
  pollfd input{STDIN_FILENO, 0, 0};
  return ::poll(&input, 1, 0) > 0 ? Key::hung_up : Key::none;
}

}  // namespace keel::cli::top
