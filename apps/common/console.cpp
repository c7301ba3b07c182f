#include "common/console.hpp"

#include <cstdio>

#include <sys/ioctl.h>
#include <unistd.h>

#include "host/base/address.hpp"
#include "host/base/error.hpp"
#include "host/base/files.hpp"
#include "host/base/text.hpp"

namespace toolkit::app {
namespace {

constexpr int64_t kBarWidth = 20;
constexpr double kSecondsBetweenFrames = 0.1;
constexpr double kSecondsOfSilence = 60;

size_t terminal_width() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

/// A closed stderr must not end a run, so the result is ignored.
void put(const std::string& text) { std::fwrite(text.data(), 1, text.size(), stderr); }

}  // namespace

Console::Console() : terminal_(isatty(STDERR_FILENO) == 1 && environment("TERM") != "dumb") {}

void Console::log(Level level, const std::string& message) {
  if (level == Level::kDetail && !shows_details_) return;
  const std::lock_guard lock(mutex_);
  erase_bar();
  put(fmt::format("{}{}\n", level == Level::kWarning ? "warning: " : "",
                  printable(hide_credentials(message), Lines::kOne)));
  if (!terminal_) since_output_ = {};
}

void Console::progress(const Progress& progress) {
  const std::lock_guard lock(mutex_);
  if (progress.done >= progress.total) {
    erase_bar();
    return;
  }
  const std::string label = printable(progress.label, Lines::kOne);
  const std::string count = fmt::format("{}/{} {}", progress.done, progress.total,
                                        printable(progress.detail, Lines::kOne));
  if (!terminal_) {
    if (since_output_.seconds() < kSecondsOfSilence) return;
    put(fmt::format("{} {}\n", label, count));
  } else {
    if (bar_shown_ && since_output_.seconds() < kSecondsBetweenFrames) return;
    const std::string filled(kBarWidth * progress.done / progress.total, '#');
    const std::string bar = fmt::format("{} [{:.<{}}] {}", label, filled, kBarWidth, count);
    put("\r" + bar.substr(0, terminal_width() - 1) + "\033[K");
    bar_shown_ = true;
  }
  since_output_ = {};
}

void Console::print(const std::string& text) {
  const std::lock_guard lock(mutex_);
  erase_bar();
  const std::string shown = printable(text, Lines::kSeveral);
  if (std::fwrite(shown.data(), 1, shown.size(), stdout) != shown.size() ||
      std::fflush(stdout) != 0) {
    throw Failure("cannot write the result to standard output");
  }
}

void Console::erase_bar() {
  if (std::exchange(bar_shown_, false)) put("\r\033[K");
}

}  // namespace toolkit::app
