// RF-DETR as a user plans, trains and resumes it.
#include "host/base/yaml.hpp"
#include "support/hub_model_test.hpp"

namespace toolkit::test {
namespace {

class RfdetrRuns : public HubModelTest {
 protected:
  /// Six images, each with a triangle, as its outline or as its box.
  void write_yolo(const std::string& folder, bool outlines) const {
    for (int i = 0; i < 6; ++i) {
      scratch.write_image(fmt::format("{}/images/train/{}.ppm", folder, i), 96 + i, 70);
      scratch.write(fmt::format("{}/labels/train/{}.txt", folder, i),
                    outlines ? "0 0.2 0.2 0.8 0.3 0.4 0.9\n" : "0 0.5 0.55 0.6 0.7\n");
    }
    scratch.write(folder + "/data.yaml", "train: images/train\nnames: [a]\n");
  }

  Json planned(const std::string& flags, const Strings& variables = {}) const {
    return succeed("data", words("plan --json " + flags), variables).json()["recipe"];
  }

  static void expect_masks(const Json& recipe, bool masks) {
    EXPECT_EQ(recipe["plugin"], "rfdetr");
    EXPECT_EQ(recipe["model"]["masks"], masks);
    EXPECT_EQ(recipe["codec"]["use"], masks ? "query_masks" : "query_boxes");
    EXPECT_EQ(member(recipe["metrics"], "coco_segm").is_object(), masks);
    EXPECT_EQ(recipe["eval"]["select"], masks ? "segm_AP" : "AP");
  }
};

TEST_F(RfdetrRuns, OutlinesChooseItWithMasksAndBoxesTrainItWithout) {
  write_yolo("outlines", true);
  write_yolo("boxes", false);
  expect_masks(planned("outlines"), true);
  expect_masks(planned("boxes --plugin rfdetr"), false);
  expect_masks(planned("outlines --set model.masks=false"), false);
  EXPECT_EQ(planned("outlines --plugin dfine")["codec"]["use"], "query_boxes");
  EXPECT_EQ(planned("outlines --set model.trunk=resnet18")["plugin"], "dfine");

  const std::string shallow = " --set model.stages=1 --max-steps 1";
  EXPECT_THAT(train("--data outlines" + shallow, "masks").err, HasSubstr("segm_AP"));
  EXPECT_THAT(train("--plugin rfdetr --data boxes" + shallow, "plain").err, Not(HasSubstr("segm")));
  // Weights of either kind are fine-tuned for what the labels have.
  expect_masks(planned("boxes --set weights=masks"), false);
  expect_masks(planned("outlines --set weights=plain"), true);
  EXPECT_EQ(planned("outlines --set weights=plain")["loss"]["mask_points"], "boxes");
  EXPECT_EQ(planned("outlines --set weights=masks")["loss"]["mask_points"], "uncertain");
  train("--data outlines --weights plain --max-steps 1", "tuned");
}

TEST_F(RfdetrRuns, ThePlanTakesTheBestWeightsThatCanBeHadAndFreezesOnlyThoseOnACpu) {
  write_yolo("outlines", true);
  const Json offline = planned("outlines");
  EXPECT_EQ(offline["backbone"], "none");
  EXPECT_THAT(offline["train"]["freeze"], IsEmpty());
  EXPECT_EQ(offline["train"]["accumulate"], 1);

  write_hub_model();
  const HttpServer hub([&](const HttpRequest& request) {
    return request.path.starts_with("/facebook/") ? hub_answer(request)
                                                  : HttpServer::response(403, "");
  });
  EXPECT_THAT(succeed("data", words("plan outlines"), online(hub)).out,
              HasSubstr("cannot get hf:Roboflow/rf-detr-seg-"));
  for (const bool has_gpu : {false, true}) {
    const Json recipe = planned("outlines", online(hub) + (has_gpu ? with_mock : Strings()));
    EXPECT_EQ(recipe["backbone"], "hf:facebook/dinov2-small");
    EXPECT_EQ(recipe["train"]["freeze"].empty(), has_gpu);
    for (const int side : recipe["input_size"]) EXPECT_EQ(side % (has_gpu ? 24 : 14), 0);
  }
}

TEST_F(RfdetrRuns, ResumingIsExactWithEitherKindOfPoints) {
  for (const std::string points : {"uncertain", "boxes"}) {
    expect_exact_resume(small_run("rfdetr", "muon") + "--epochs 2 --set loss.mask_points=" + points,
                        2);
  }
}

TEST_F(RfdetrRuns, AModelWithMasksSaysSoIfTheCodecHasNone) {
  EXPECT_THAT(error_of("train", words(small_run("rfdetr") +
                                      "--set codec.use=query_boxes --set metrics.coco_segm=off "
                                      "--set eval.select=AP")),
              HasSubstr("codec.use=query_masks"));
}

}  // namespace
}  // namespace toolkit::test
