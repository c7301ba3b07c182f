#pragma once

#include <string>

#include "common/console.hpp"
#include "common/flags.hpp"
#include "host/base/files.hpp"
#include "host/plugin/session.hpp"

namespace toolkit::app {

struct Invocation {
  Strings words;  ///< The command line, without the program.
  Flags flags;    ///< The command's own, and those that every command has.
  Console& console;
  Session& session;

  /// What starts this command again.
  Strings command_line() const {
    Strings line = words;
    line.insert(line.begin(), fs::read_symlink("/proc/self/exe"));
    return line;
  }
  Arguments parse() const { return {words, flags, Arguments::Unknown::kRefuse}; }
  /// For looking at some flags before all are known.
  Arguments peek() const { return {words, flags, Arguments::Unknown::kIgnore}; }
};

struct Command {
  std::string usage;
  Flags flags;
  void (*run)(const Invocation& invocation);
  /// What --help shows after the flags. May be null.
  std::string (*more_help)(const Invocation& invocation) = nullptr;
};

/// Each program defines it.
Command this_command();

/// Says why the command ends, and returns its exit status.
int report_failure(Console& console, const Error& error);

/// A command's `main`: handles --help, --version, signals and errors, and returns the exit status.
int run_command(const Command& command, int argc, char** argv);

}  // namespace toolkit::app
