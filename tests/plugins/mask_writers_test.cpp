#include <ATen/ops/full.h>

#include "host/infer/outputs.hpp"
#include "support/mask_test.hpp"

namespace toolkit::test {
namespace {

class MaskWriters : public MaskTest {
 protected:
  void write(const std::string& entry, const at::Tensor& probabilities) {
    Record source = boxes_sample(probabilities.size(2), probabilities.size(1), {}, {});
    source.texts = {{"name", "x.jpg"}, {"path", scratch.write_image("images/x.jpg")}};
    Outputs(session, {yaml(entry)}, Json::object(), scratch / "out")
        .write(source, {{{"mask_logits", probabilities.logit()}}, {}});
  }
};

TEST_F(MaskWriters, AnImageWithoutAnObjectGetsAnEmptyMaskAndPlainProbabilities) {
  const at::Tensor faint = tensor({0.02, 0.04, 0.2}, {1, 1, 3});
  write("use: mask_files", faint);
  EXPECT_THAT(numbers(read("out/x.png")[0]), Near({0, 0, 0}));
  EXPECT_THAT(numbers(read("out/probabilities/x.png")[0]), Near({5, 10, 51}));
  write("{use: mask_files, probabilities: stretched, score_threshold: 0.1}", faint);
  EXPECT_THAT(numbers(read("out/x.png")[0]), Near({0, 0, 255}));
  EXPECT_THAT(numbers(read("out/probabilities/x.png")[0]), Near({0, 28, 255}));
}

TEST_F(MaskWriters, AnOverlayTintsTheForegroundAlone) {
  const at::Tensor probabilities = at::full({1, 64, 64}, 0.1);
  probabilities.slice(2, 32).fill_(0.9);
  write("use: mask_overlays", probabilities);
  const at::Tensor picture = read("out/overlays/x.jpg");
  EXPECT_THAT(numbers(picture.select(2, 10).select(1, 30)), Near({10, 30, 200}, 4));
  EXPECT_THAT(numbers(picture.select(2, 48).select(1, 30)),
              Near({0.7 * 48, 0.7 * 30 + 0.3 * 255, 0.7 * 200 + 0.3 * 80}, 4));
}

}  // namespace
}  // namespace toolkit::test
