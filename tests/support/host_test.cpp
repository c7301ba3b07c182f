#include "support/host_test.hpp"

#include <ATen/ops/arange.h>
#include <ATen/ops/full.h>
#include <ATen/ops/tensor.h>

#include "host/base/yaml.hpp"

namespace toolkit::test {

Numbers numbers(const at::Tensor& tensor) {
  const at::Tensor plain = tensor.detach().to(at::kDouble).contiguous();
  return {plain.const_data_ptr<double>(), plain.const_data_ptr<double>() + plain.numel()};
}

const at::Tensor& field(const Record& record, const std::string& name) {
  const Field* found = record.find(name);
  if (found == nullptr) throw Failure("the record has no field '{}'", name);
  return found->tensor;
}

Numbers numbers(const Record& record, const std::string& name) {
  return numbers(field(record, name));
}

at::Tensor tensor(const Numbers& values, at::IntArrayRef shape, at::ScalarType dtype) {
  return at::tensor(at::ArrayRef<double>(values), at::kDouble).to(dtype).reshape(shape);
}

Record boxes_sample(int64_t width, int64_t height, const Numbers& corners, const Numbers& labels) {
  const at::Tensor image = at::full({3, height, width}, 200, at::kByte);
  image[0].copy_(at::arange(width));
  image[1].copy_(at::arange(height).unsqueeze(1));
  const int64_t count = std::ssize(labels);
  return {{{"image", image, TK_ROLE_IMAGE, TK_BATCH_STACK},
           {"boxes", tensor(corners, {count, 4}), TK_ROLE_BOXES, TK_BATCH_RAGGED},
           {"labels", tensor(labels, {count}, at::kLong), TK_ROLE_PER_OBJECT, TK_BATCH_RAGGED}},
          {{"name", "sample"}}};
}

Json yaml(const std::string& text) { return parse_yaml(text, "the test"); }

std::vector<fs::path> plugin_folders() {
  std::vector<fs::path> folders{TOOLKIT_FIXTURE_FOLDER, TOOLKIT_PLUGIN_FOLDER};
  if (const fs::path first = environment("TOOLKIT_TEST_PLUGINS"); !first.empty())
    folders.insert(folders.begin(), first);
  return folders;
}

void HostTest::log(Level level, const std::string& message) {
  const std::lock_guard lock(mutex_);
  messages.push_back(level == Level::kWarning ? "warning: " + message : message);
}

}  // namespace toolkit::test
