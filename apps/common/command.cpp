#include "common/command.hpp"

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>

#include <dlfcn.h>
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/help.hpp"
#include "common/ranks.hpp"
#include "host/base/address.hpp"
#include "host/manifest/registry.hpp"
#include "host/ops/device.hpp"
#include "host/ops/tensor_heap.hpp"

namespace toolkit::app {
namespace {

std::atomic<bool> stop_requested = false;
std::atomic<int> stop_signal = 0;
std::atomic<time_t> stop_time = 0;

/// The first signal asks for a clean stop, and a later one ends the process at once. One that comes
/// right behind the first is the same request: `timeout`, for one, signals a command twice.
void on_signal(int number) {
  const time_t now = time(nullptr);
  if (!stop_requested) {
    stop_time = now;
    stop_signal = number;
    stop_requested = true;
  } else if (now - stop_time > 1) {
    _exit(128 + number);
  }
}

/// LLVM's OpenMP registers each process in shared memory, to notice a second copy of itself being
/// loaded, and removes the entry only in an exit handler. Removed at once, it stays behind neither
/// after our quick exit nor after a kill.
void unregister_openmp() {
  // Any of its functions makes it register. GNU's OpenMP has neither this one nor the habit.
  const auto start = reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, "kmp_get_blocktime"));
  if (start == nullptr) return;
  start();
  shm_unlink(fmt::format("/__KMP_REGISTERED_LIB_{}_{}", getpid(), getuid()).c_str());
}

void set_up_process() {
  follow_supervisor();
  std::signal(SIGINT, on_signal);
  std::signal(SIGTERM, on_signal);
  // A closed terminal stops a run cleanly too, unless it was started with nohup.
  if (std::signal(SIGHUP, on_signal) == SIG_IGN) std::signal(SIGHUP, SIG_IGN);
  // Neither a closed pipe nor a file-size limit may end a run before it can save or say why.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);

  use_tensor_heap(2 * total_bytes(at::kCPU));
  // Every step allocates the same buffers. Left to itself, glibc returns them to the kernel and
  // faults them in again.
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, 1 << 30);
  // LLVM's OpenMP threads otherwise spin for 200 ms after each operation, on the loaders' cores.
  setenv("KMP_BLOCKTIME", "1", /*overwrite=*/0);
  // Tells plugins that they may change what holds for the whole process, as in no application.
  setenv("TOOLKIT_OWNS_PROCESS", "1", /*overwrite=*/1);
  unregister_openmp();

  // LibTorch takes a quarter of a second to unregister its operations. Exit handlers run last
  // first, so this skips that, and still lets the plugins, which load later, clean up.
  on_exit(
      [](int status, void* /*unused*/) {
        std::fflush(nullptr);
        _exit(status);
      },
      nullptr);
}

/// Before any message can quote one. An address is a word, or follows --flag= or KEY= or both.
void accept_addresses(const Strings& words) {
  for (const std::string& word : words) {
    std::string rest = word;
    for (int skipped = 0; skipped < 2 && !is_remote(rest); ++skipped)
      rest.erase(0, rest.find('=') + 1);
    accept_address(rest);
  }
}

void dispatch(const Command& command, const Strings& words, Console& console) {
  accept_addresses(words);
  const Flags flags =
      command.flags + Flags{{"plugin-path", "DIR", "look for plugins here first; may be repeated"},
                            {"version", "", "show the version"},
                            {"help", "", "show this help"}};
  const Arguments early(words, flags, Arguments::Unknown::kIgnore);
  if (early.has("version")) {
    console.print(fmt::format("toolkit {} (plugin ABI {}.{})\n", TOOLKIT_VERSION, TK_ABI_MAJOR,
                              TK_ABI_MINOR));
    return;
  }
  const Strings extra = early.values("plugin-path");
  const Registry registry(plugin_search_path({extra.begin(), extra.end()}));
  Session session(registry, console, stop_requested);
  const Invocation invocation{words, flags, console, session};
  if (!early.has("help")) {
    command.run(invocation);
    return;
  }
  console.print(command.usage + "\n" + format_rows("Flags", flag_rows(flags)) +
                (command.more_help != nullptr ? command.more_help(invocation) : ""));
}

}  // namespace

int report_failure(Console& console, const Error& error) {
  const bool interrupted = error.status() == TK_CANCELLED && stop_requested;
  if (!hand_to_supervisor(error)) {
    std::string message(trim(error.what()));
    std::ranges::replace(message, '\n', ' ');
    console.log(Level::kInfo, interrupted ? message : "error: " + message);
  }
  if (interrupted) return 128 + stop_signal;
  return error.status() == TK_BAD_INPUT ? 2 : 1;
}

int run_command(const Command& command, int argc, char** argv) {
  set_up_process();
  Console console;
  try {
    dispatch(command, {argv + 1, argv + argc}, console);
    return stop_requested ? 128 + stop_signal : 0;
  } catch (...) {
    return report_failure(console, current_error());
  }
}

}  // namespace toolkit::app
