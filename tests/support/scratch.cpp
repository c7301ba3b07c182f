#include "support/scratch.hpp"

#include <cstdlib>
#include <fstream>

#include "host/base/process.hpp"

namespace toolkit::test {
namespace {

/// No test reaches a hub but one that it serves itself, whatever it runs in this process or starts.
[[maybe_unused]] const int kHubIsOffline = setenv("HF_HUB_OFFLINE", "1", /*overwrite=*/1);

template <class Expected>
std::string message_of(const std::function<void()>& body) {
  try {
    body();
  } catch (const Expected& error) {
    return error.what();
  }
  ADD_FAILURE() << "nothing was thrown";
  return "";
}

}  // namespace

std::string Scratch::write(const std::string& name, const std::string& contents) const {
  const fs::path file = *this / name;
  fs::create_directories(file.parent_path());
  std::ofstream(file, std::ios::binary) << contents;
  return file;
}

std::string Scratch::write_image(const std::string& name, int width, int height) const {
  std::string bytes = fmt::format("P6\n{} {}\n255\n", width, height);
  for (int y = 0; y < height; ++y) {
    for (int x = 0; x < width; ++x) bytes += {static_cast<char>(x), static_cast<char>(y), '\xC8'};
  }
  return write(name, bytes);
}

std::string Scratch::shell(const std::string& line) const {
  Process process(
      {.arguments = {"sh", "-c", "cd " + shell_word(path()) + " && " + line}, .capture = true});
  EXPECT_EQ(process.wait(), 0) << line << "\n" << process.errors();
  return process.output();
}

std::string refusal(const std::function<void()>& body) { return message_of<InputError>(body); }
std::string failure(const std::function<void()>& body) { return message_of<Failure>(body); }

std::string real_data(const std::string& name) {
  const std::string root = environment("TOOLKIT_TEST_DATA");
  return root.empty() ? "" : root + "/" + name;
}

}  // namespace toolkit::test
