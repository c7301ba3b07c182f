#pragma once

#include <string>
#include <vector>

#include <sys/types.h>

#include "support/scratch.hpp"

namespace toolkit::test {

template <class Item>
std::vector<Item> operator+(std::vector<Item> first, const std::vector<Item>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

struct Outcome {
  int status = 0;  ///< Negative if a signal ended the process.
  std::string out;
  std::string err;

  Json json() const { return Json::parse(out); }
};

/// Runs the commands as a user would: in an empty folder, with a home of their own, and offline.
class CommandTest : public ::testing::Test {
 protected:
  /// `command` is the part after "toolkit-". `variables` are NAME=VALUE.
  pid_t start(const std::string& command, const Strings& arguments,
              const Strings& variables = {}) const;
  Outcome wait(pid_t process) const;
  Outcome run(const std::string& command, const Strings& arguments,
              const Strings& variables = {}) const {
    return wait(start(command, arguments, variables));
  }

  /// Throws, with what the command said, unless it succeeds.
  Outcome succeed(const std::string& command, const Strings& arguments,
                  const Strings& variables = {}) const;
  /// The one "error:" line of a command that must exit with that status.
  std::string error_of(const std::string& command, const Strings& arguments, int status = 2) const;

  /// The lines of a run's metrics.jsonl with that event.
  std::vector<Json> events(const std::string& run, const std::string& event) const;
  /// The bytes of every tensor in a safetensors file, without its header.
  std::string tensor_bytes(const std::string& file) const;
  Json header(const std::string& file) const;
  Strings listing(const std::string& folder) const;
  std::string read(const std::string& file) const { return read_bytes(scratch / file); }
  bool exists(const std::string& file) const { return fs::exists(scratch / file); }

  Scratch scratch;

 private:
  Scratch home_;
};

bool is_cuda_build();

/// A run of SSD-ResNet34 that takes a moment: three steps an epoch on 12 small synthetic images.
Strings small_ssd();

}  // namespace toolkit::test
