#include "supervise/live/top.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <clocale>
#include <csignal>
#include <cstdlib>
#include <filesystem>

#include "collect/clock.h"
#include "collect/proc.h"
#include "model/recording/file_copy.h"
#include "model/recording/format.h"
#include "model/recording/reader.h"
#include "output/live.h"
#include "output/terminal.h"
#include "supervise/failure.h"

// Its macros have names such as `erase` and `move`, so it comes last and without them.
#define NCURSES_NOMACROS
#include <curses.h>

namespace memwhy {
namespace {

namespace fs = std::filesystem;

bool has_process(const std::string& recording, int pid) {
  try {
    return std::ranges::any_of(read_latest_attempt(recording, Detail::kLedgers).processes,
                               [pid](const Process& one) { return one.pid == pid && !one.ended; });
  } catch (const RecordingError&) {
    return false;
  }
}

// Whichever process of memwhy's writes a recording has it open.
std::optional<std::string> open_recording_with(int pid) {
  for (const int writer : proc::numbered_entries("/proc")) {
    const std::optional<proc::Identity> identity = proc::identity(writer);
    if (!identity || !identity->name.starts_with("memwhy")) continue;
    for (const int descriptor : proc::numbered_entries(proc::path(writer, "fd"))) {
      std::error_code ignored;
      std::string path =
          fs::read_symlink(proc::path(writer, fmt::format("fd/{}", descriptor)), ignored);
      const bool is_its_own =
          writer == pid || (identity->parent == pid && identity->name == "memwhy-recorder");
      if (is_recording(path) && (is_its_own || has_process(path, pid))) return path;
    }
  }
  return std::nullopt;
}

// A new process is not in the recording yet, but one of its ancestors is, or is memwhy itself.
std::string recording_of(int pid) {
  if (!proc::identity(pid))
    throw Failure(kBadInput, fmt::format("there is no running process {}", pid));
  for (int next = pid; next > 0; next = proc::identity(next).value_or(proc::Identity{}).parent) {
    if (const auto path = open_recording_with(next)) return *path;
  }
  throw Failure(kBadInput, fmt::format("found no recording of process {0} that you may read. Start "
                                       "`memwhy watch {0}` beside it, or name the recording",
                                       pid));
}

volatile std::sig_atomic_t g_is_interrupted;
volatile std::sig_atomic_t g_is_resized = 1;

// curses would go by an exported COLUMNS for good.
void follow_size_of_terminal() {
  if (g_is_resized == 0) return;
  g_is_resized = 0;
  winsize size{};
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_row == 0 || size.ws_col == 0) return;
  resize_term(size.ws_row, size.ws_col);
  clear();
}

class Screen {
 public:
  Screen() : has_colour_(style_for(STDOUT_FILENO).colour) {
    // The reports are in UTF-8 whatever the locale.
    if (std::setlocale(LC_CTYPE, "") == nullptr || MB_CUR_MAX == 1)
      std::setlocale(LC_CTYPE, "C.UTF-8");
    if (newterm(nullptr, stdout, stdin) == nullptr)
      throw Failure(kBadInput,
                    "this kind of terminal is not known; set TERM, for example to xterm");
    cbreak();
    noecho();
    keypad(stdscr, true);
    curs_set(0);
    has_colour_ = has_colour_ && start_color() == OK && use_default_colors() == OK &&
                  init_pair(1, COLOR_RED, -1) == OK;
  }
  ~Screen() { endwin(); }
  Screen(const Screen&) = delete;
  Screen& operator=(const Screen&) = delete;

  // A line that is too long runs into the next row, which then replaces that part.
  void show(const std::vector<LiveLine>& lines) const {
    const std::array<attr_t, 3> styles{A_NORMAL, A_BOLD,
                                       A_BOLD | (has_colour_ ? COLOR_PAIR(1) : 0U)};
    for (int row = 0; row < LINES; ++row) {
      move(row, 0);
      clrtoeol();
      if (row + 1 == LINES || row >= std::ssize(lines)) continue;
      attrset(static_cast<int>(styles[static_cast<size_t>(lines[row].style)]));
      addstr(lines[row].text.c_str());
    }
    attrset(A_DIM);
    mvaddnstr(LINES - 1, 0, "Left, Right: each process and GPU    q: quit", COLS - 1);
    refresh();
  }

 private:
  bool has_colour_;
};

void follow(const std::string& recording, Evidence evidence) {
  std::signal(SIGINT, [](int) { g_is_interrupted = 1; });
  std::signal(SIGWINCH, [](int) { g_is_resized = 1; });
  const Screen screen;
  Scope scope;
  for (Seconds began = work_done(); isatty(STDIN_FILENO) != 0;) {
    const std::vector<Scope> scopes = scopes_of(evidence);
    if (std::ranges::count(scopes, scope) == 0) scope = {};
    follow_size_of_terminal();
    screen.show(live_view(evidence, scope, COLS, std::max(LINES, 2) - 1));
    // It shares the machine with the job, so it works for a tenth of the time at most.
    timeout(static_cast<int>(1000 * std::max(1.0, 10 * (work_done() - began))));
    const int key = getch();
    if (key == 'q' || key == 'Q' || g_is_interrupted != 0) return;
    const size_t at = std::ranges::find(scopes, scope) - scopes.begin();
    if (key == KEY_RIGHT || key == '\t') scope = scopes[(at + 1) % scopes.size()];
    if (key == KEY_LEFT || key == KEY_BTAB)
      scope = scopes[(at + scopes.size() - 1) % scopes.size()];
    began = work_done();
    evidence = read_latest_attempt(recording);
  }
}

}  // namespace

void top(const std::string& subject) {
  const int pid = common::number<int>(subject);
  const bool is_pid = std::to_string(pid) == subject && !is_recording(subject);
  const std::string recording = is_pid ? recording_of(pid) : subject;
  Evidence evidence = read_latest_attempt(recording);
  if (isatty(STDIN_FILENO) != 0 && isatty(STDOUT_FILENO) != 0)
    return follow(recording, std::move(evidence));
  constexpr size_t kHeight = 50;
  for (const LiveLine& line : live_view(evidence, {}, style_for(STDOUT_FILENO).width, kHeight))
    print(line.text + '\n');
}

}  // namespace memwhy
