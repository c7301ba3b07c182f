#pragma once

#include <string>

#include "host/base/files.hpp"
#include "host/report/meters.hpp"

namespace toolkit {

/// A new TensorBoard event file of scalars.
class EventFile {
 public:
  explicit EventFile(const fs::path& folder);

  /// Each scalar is tagged "<group>/<name>".
  void add(int64_t step, const std::string& group, const Terms& scalars);

 private:
  void append(const std::string& event);

  File file_;
};

}  // namespace toolkit
