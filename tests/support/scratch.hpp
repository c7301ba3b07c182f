#pragma once

#include <functional>
#include <string>
#include <vector>

#include <gmock/gmock.h>

#include "host/base/error.hpp"
#include "host/base/files.hpp"
#include "host/base/json.hpp"
#include "host/base/text.hpp"

namespace toolkit::test {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::DoubleNear;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::Pointwise;

/// A folder that lasts as long as the object.
class Scratch {
 public:
  std::string path() const { return folder_.path(); }
  std::string operator/(const std::string& name) const { return folder_.path() / name; }

  /// Each creates the folders above the file, and returns its path.
  std::string write(const std::string& name, const std::string& contents) const;
  /// A PPM image, whatever its suffix, whose pixel (x, y) is (x, y, 200).
  std::string write_image(const std::string& name, int width = 100, int height = 80) const;
  /// What a line for the shell prints, in this folder. A test failure unless it succeeds.
  std::string shell(const std::string& line) const;

 private:
  TemporaryFolder folder_;
};

/// The message of the InputError that `body` throws; a test failure if it throws none.
std::string refusal(const std::function<void()>& body);
/// The same for a Failure.
std::string failure(const std::function<void()>& body);

/// A file or folder below TOOLKIT_TEST_DATA; "" if that is not set.
std::string real_data(const std::string& name);

#define SKIP_WITHOUT_REAL_DATA() \
  if (::toolkit::test::real_data("").empty()) GTEST_SKIP() << "TOOLKIT_TEST_DATA is not set"

}  // namespace toolkit::test
