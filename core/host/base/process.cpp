#include "host/base/process.hpp"

#include <array>
#include <cerrno>
#include <csignal>
#include <memory>
#include <system_error>
#include <thread>

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "host/base/error.hpp"
#include "host/base/stopwatch.hpp"

namespace toolkit {
namespace {

std::vector<char*> null_terminated(Strings& strings) {
  std::vector<char*> list;
  list.reserve(strings.size() + 1);
  for (std::string& text : strings) list.push_back(text.data());
  list.push_back(nullptr);
  return list;
}

Strings variables_with(const std::map<std::string, std::string>& added) {
  Strings variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string text = *entry;
    if (!added.contains(text.substr(0, text.find('=')))) variables.push_back(text);
  }
  for (const auto& [name, value] : added) variables.push_back(fmt::format("{}={}", name, value));
  return variables;
}

}  // namespace

Process::Capture::~Capture() {
  if (descriptor >= 0) ::close(descriptor);
}

int Process::Capture::open() {
  descriptor = ::memfd_create("captured", MFD_CLOEXEC);
  if (descriptor < 0)
    throw Failure("cannot keep a program's output: {}", std::generic_category().message(errno));
  return descriptor;
}

std::string Process::Capture::read() const {
  std::string text;
  std::array<char, 1 << 16> block{};
  while (true) {
    const ssize_t got =
        ::pread(descriptor, block.data(), block.size(), static_cast<off_t>(text.size()));
    if (got <= 0) return text;
    text.append(block.data(), static_cast<size_t>(got));
  }
}

Process::Process(ProcessOptions options) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  const std::unique_ptr<posix_spawn_file_actions_t, int (*)(posix_spawn_file_actions_t*)>
      actions_owner(&actions, posix_spawn_file_actions_destroy);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  const std::unique_ptr<posix_spawnattr_t, int (*)(posix_spawnattr_t*)> attributes_owner(
      &attributes, posix_spawnattr_destroy);

  if (options.capture) {
    posix_spawn_file_actions_adddup2(&actions, output_.open(), STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, errors_.open(), STDERR_FILENO);
  }
  if (options.detached) {
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
  }

  Strings variables = variables_with(options.environment);
  const std::string& program = options.arguments.at(0);
  const int code =
      posix_spawnp(&id_, program.c_str(), &actions, &attributes,
                   null_terminated(options.arguments).data(), null_terminated(variables).data());
  if (code != 0) {
    throw_error(code == EAGAIN || code == ENOMEM ? TK_FAILED : TK_BAD_INPUT,
                fmt::format("cannot run {}: {}", program, std::generic_category().message(code)));
  }
}

Process::~Process() {
  send(SIGKILL);
  while (!status_ && ::waitpid(id_, nullptr, 0) < 0 && errno == EINTR) continue;
}

void Process::reap(int flags) {
  int status = 0;
  const pid_t ended = ::waitpid(id_, &status, flags);
  if (ended == id_) {
    status_ = WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
  } else if (ended < 0 && errno != EINTR) {
    status_ = 1;  // The id is no longer ours to send to.
    throw Failure("cannot learn how process {} ended: {}", id_,
                  std::generic_category().message(errno));
  }
}

std::optional<int> Process::poll() {
  if (!status_) reap(WNOHANG);
  return status_;
}

std::optional<int> Process::wait_for(double seconds) {
  for (const Stopwatch watch; !poll() && watch.seconds() < seconds;)
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  return status_;
}

int Process::wait() {
  while (!status_) reap(0);
  return *status_;
}

void Process::send(int number) const {
  if (!status_) ::kill(id_, number);
}

}  // namespace toolkit
