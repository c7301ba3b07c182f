// A component under test, with inputs that suit it, behind one interface for all kinds.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "host/base/files.hpp"
#include "host/conformance/scene.hpp"

namespace toolkit {

inline constexpr int64_t kVariants = 2;

struct Trial {
  int64_t variant = 0;  ///< Which inputs; below kVariants.
  int64_t seed = 0;
  bool concurrent = false;  ///< Make only the calls that the host makes on several threads at once.

  StepContext step_context() const {
    return {.training = true, .epoch = seed, .key = RandomKey(seed)};
  }
};

/// Makes the calls of a trial on one instance of a component, and returns all that it gave.
using Exercise = std::function<Record(const Trial&)>;

struct Subject {
  Json entry;
  /// Makes an instance with the options of an entry.
  std::function<Exercise(const Json& entry)> create;
  std::string setting;             ///< What it is tried on, in words.
  std::shared_ptr<Scene> scene{};  ///< Null for the kinds that read files.
};

/// For a reader, a dataset or an importer.
Subject subject_on_path(Session& session, const ComponentInfo& component, const Json& entry,
                        const fs::path& path);

/// For the other kinds. `key` is where the recipe names the component, as "transforms.flip".
Subject subject_in_recipe(Session& session, const ComponentInfo& component, const Recipe& recipe,
                          const std::string& key);

/// The first thing in which two results differ, in words, or "" if they are equal bit for bit.
std::string difference(const Record& first, const Record& second);

}  // namespace toolkit
