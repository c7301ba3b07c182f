#include "support/command_test.hpp"

#include <cstring>

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

namespace toolkit::test {
namespace {

std::vector<char*> pointers(Strings& strings) {
  std::vector<char*> list;
  for (std::string& text : strings) list.push_back(text.data());
  list.push_back(nullptr);
  return list;
}

uint64_t header_length(const std::string& bytes) {
  uint64_t length = 0;
  std::memcpy(&length, bytes.data(), sizeof(length));
  return length;
}

}  // namespace

pid_t CommandTest::start(const std::string& command, const Strings& arguments,
                         const Strings& variables) const {
  Strings words = Strings{TOOLKIT_COMMAND_FOLDER "/toolkit-" + command} + arguments;
  // The first of two settings of a variable counts. Idle threads leave their core to other tests.
  Strings settings =
      variables + Strings{"HOME=" + home_.path(), "HF_HUB_OFFLINE=1", "KMP_BLOCKTIME=0",
                          "TOOLKIT_PLUGIN_PATH=" TOOLKIT_FIXTURE_FOLDER};
  if (!environment("TOOLKIT_TEST_PLUGINS").empty()) {
    // The sanitized host looks for the bundled plugins beside itself, where only some are.
    settings.back() += ":" TOOLKIT_PLUGIN_FOLDER;
    for (const char* name : {"LD_PRELOAD", "LD_LIBRARY_PATH", "ASAN_OPTIONS", "LSAN_OPTIONS"})
      settings.push_back(fmt::format("{}={}", name, environment(name)));
  }
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addchdir_np(&actions, scratch.path().c_str());
  posix_spawn_file_actions_addopen(&actions, 1, (home_ / "out").c_str(),
                                   O_WRONLY | O_CREAT | O_TRUNC, 0600);
  posix_spawn_file_actions_addopen(&actions, 2, (home_ / "err").c_str(),
                                   O_WRONLY | O_CREAT | O_TRUNC, 0600);
  pid_t process = 0;
  const int error = posix_spawn(&process, words[0].c_str(), &actions, nullptr,
                                pointers(words).data(), pointers(settings).data());
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw Failure("cannot start {}", words[0]);
  return process;
}

Outcome CommandTest::wait(pid_t process) const {
  int status = 0;
  waitpid(process, &status, 0);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status), read_bytes(home_ / "out"),
          read_bytes(home_ / "err")};
}

Outcome CommandTest::succeed(const std::string& command, const Strings& arguments,
                             const Strings& variables) const {
  Outcome outcome = run(command, arguments, variables);
  if (outcome.status != 0) {
    throw Failure("toolkit-{} {} exited with {}:\n{}", command, join(arguments, " "),
                  outcome.status, outcome.err);
  }
  return outcome;
}

std::string CommandTest::error_of(const std::string& command, const Strings& arguments,
                                  int status) const {
  const Outcome outcome = run(command, arguments);
  EXPECT_EQ(outcome.status, status) << outcome.err;
  Strings lines = split(trim(outcome.err), '\n');
  std::erase_if(lines, [](const std::string& line) { return !line.starts_with("error: "); });
  EXPECT_EQ(lines.size(), 1) << outcome.err;
  return join(lines);
}

std::vector<Json> CommandTest::events(const std::string& run, const std::string& event) const {
  std::vector<Json> found;
  for (const std::string& line : split(trim(read(run + "/metrics.jsonl")), '\n')) {
    if (Json parsed = Json::parse(line); parsed["event"] == event)
      found.push_back(std::move(parsed));
  }
  return found;
}

std::string CommandTest::tensor_bytes(const std::string& file) const {
  const std::string bytes = read(file);
  return bytes.substr(8 + header_length(bytes));
}

Json CommandTest::header(const std::string& file) const {
  const std::string bytes = read(file);
  return Json::parse(bytes.substr(8, header_length(bytes)));
}

Strings CommandTest::listing(const std::string& folder) const {
  Strings names;
  for (const fs::path& entry : fs::directory_iterator(scratch / folder))
    names.push_back(entry.filename());
  std::ranges::sort(names);
  return names;
}

bool is_cuda_build() { return fs::exists(TOOLKIT_LIBTORCH_FOLDER "/lib/libtorch_cuda.so"); }

Strings small_ssd() {
  return split(
      "--plugin ssd_resnet34 --batch-size 4 --threads 2 --set input_size=32 --set dataset.size=64 "
      "--set dataset.train=12 --set dataset.val=3 --set dataset.test=3",
      ' ');
}

}  // namespace toolkit::test
