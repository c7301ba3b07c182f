#pragma once

#include <map>
#include <optional>
#include <string>

#include <sys/types.h>

#include "host/base/text.hpp"

namespace toolkit {

struct ProcessOptions {
  /// The first is the program, which is looked for on PATH unless it has a slash. No shell is run.
  Strings arguments;
  /// Added to this process's variables, in the place of those of the same names.
  std::map<std::string, std::string> environment{};
  /// Keep what it prints, instead of letting it through.
  bool capture = false;
  /// Give it no input, none of our other descriptors, and none of the terminal's signals.
  bool detached = false;
};

/// A child process. For one thread at a time.
class Process {
 public:
  /// Throws an InputError if the program is missing or cannot be run.
  explicit Process(ProcessOptions options);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  /// Kills it if it still runs.
  ~Process();

  pid_t id() const { return id_; }

  /// Once it has ended: its exit status, or minus the number of the signal that ended it.
  std::optional<int> poll();
  std::optional<int> wait_for(double seconds);
  int wait();

  /// Sends it a signal, unless it has ended.
  void send(int number) const;

  /// What it has written so far to its standard output, and to its standard error, if captured.
  std::string output() const { return output_.read(); }
  std::string errors() const { return errors_.read(); }

 private:
  void reap(int flags);

  /// A file in memory. Unlike a pipe it never fills, so nobody has to read while the child runs.
  struct Capture {
    Capture() = default;
    Capture(const Capture&) = delete;
    Capture& operator=(const Capture&) = delete;
    ~Capture();

    int open();
    std::string read() const;

    int descriptor = -1;
  };

  Capture output_;
  Capture errors_;
  pid_t id_ = 0;
  std::optional<int> status_;
};

}  // namespace toolkit
