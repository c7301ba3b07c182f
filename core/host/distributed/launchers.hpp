// Which program started this process as a rank.
#pragma once

#include <functional>
#include <string>

namespace toolkit {

/// An environment variable's value, or "".
using VariableSource = std::function<std::string(const char*)>;

/// The variables by which a launcher tells each process its place.
struct Launcher {
  const char* flag;
  const char* name;
  const char* rank;
  const char* size;
  const char* local_rank;
  const char* local_size;
};

/// The launcher with that flag, or for "auto" the innermost of those that started this process.
/// Null if there is none.
const Launcher* find_launcher(const std::string& wanted, const VariableSource& variables);

}  // namespace toolkit
