#pragma once

#include <map>
#include <string>

#include <sys/resource.h>

#include "support/command_test.hpp"
#include "support/volume_files.hpp"

namespace toolkit::test {

/// Small networks of each kind, in run folders of these names.
class ResultsTest : public CommandTest {
 protected:
  static Strings words(const std::string& text) {
    return split(text, ' ') + Strings{"--plugin-path", TOOLKIT_FIXTURE_FOLDER "/writers"};
  }
  static std::string small_unet() {
    return "--plugin unet_pipe --n_feat 4 --set model.depth=1 --threads 1 ";
  }
  /// As a PGM image, whatever its suffix: a square of `inside` on 0.
  std::string write_square(const std::string& name, int inside) const {
    std::string pixels(256, '\0');
    for (size_t y = 4; y < 12; ++y) pixels.replace(16 * y + 4, 8, 8, static_cast<char>(inside));
    return scratch.write(name, "P5\n16 16\n255\n" + pixels);
  }

  void train_flat() const {
    for (const std::string name : {"a", "b", "c"}) {
      scratch.write_image("pictures/images/" + name + ".png", 16, 16);
      write_square("pictures/masks/" + name + ".png", 1);
    }
    succeed("train", words(small_unet() + "--data pictures --max-steps 0 --out flat"));
  }
  void train_solid() const {
    succeed("train", words(small_unet() + "--set dataset.size=16 --max-steps 0 --out solid"));
  }
  void train_boxes() const {
    succeed("train", words("--plugin ssd_mobilenet_v2 --backbone none --set input_size=64 "
                           "--batch-size 2 --threads 1 --max-steps 0 --no-eval --out boxes"));
  }

  /// Every file below the folder, hidden ones too, with its contents.
  std::map<std::string, std::string> contents(const std::string& folder) const {
    std::map<std::string, std::string> files;
    for (const fs::path& file : fs::recursive_directory_iterator(scratch / folder))
      files[file] = fs::is_regular_file(file) ? read_bytes(file) : "";
    return files;
  }

  /// As under ulimit.
  Outcome run_within(decltype(RLIMIT_DATA) resource, rlim_t most, const std::string& command,
                     const std::string& flags) const {
    rlimit own{};
    getrlimit(resource, &own);
    const rlimit lowered{most, own.rlim_max};
    setrlimit(resource, &lowered);
    const pid_t process = start(command, words(flags));
    setrlimit(resource, &own);
    return wait(process);
  }
};

}  // namespace toolkit::test
