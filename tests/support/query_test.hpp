// For tests of detection transformers, whose figures tests/parity/query_*.py write.
#pragma once

#include "host/infer/loss_totals.hpp"
#include "host/weights/foreign.hpp"
#include "support/golden.hpp"

namespace toolkit::test {

class QueryTest : public HostTest {
 protected:
  static Json figures_of(const std::string& name) {
    return Json::parse(read_text(TOOLKIT_SOURCE_FOLDER "/tests/parity/" + name + ".json"));
  }

  static Tensors tensors_of(const Json& golden) {
    Tensors tensors;
    for (const auto& [name, shape] : golden["state"].items()) {
      const at::Tensor value = formula_weight(name, shape.get<std::vector<int64_t>>());
      for (const auto& [end, offset] : golden["offsets"].items()) {
        if (name.ends_with(end)) value.add_(offset.get<double>());
      }
      tensors[name] = value.to(at::kFloat);
    }
    return tensors;
  }

  /// Writes the folder "hub" as transformers does, and opens it.
  Checkpoint open_folder(const Json& documents, const Tensors& tensors) {
    for (const auto& [name, document] : documents.items())
      scratch.write("hub/" + name, document.dump());
    write_safetensors(scratch / "hub/model.safetensors", {tensors, {{"format", "pt"}}});
    return load_any_checkpoint(session, scratch / "hub");
  }

  /// From a list of images, each with "boxes" and "labels", and optionally "masks" and "mask_size".
  static Batch batch_of(const Json& targets) {
    std::vector<Record> samples;
    for (const Json& image : targets) {
      Numbers boxes;
      for (const Json& box : image["boxes"]) boxes.insert(boxes.end(), box.begin(), box.end());
      const int64_t count = std::ssize(image["labels"]);
      samples.push_back(
          {{{"target_boxes", tensor(boxes, {count, 4}), TK_ROLE_PLAIN, TK_BATCH_RAGGED},
            {"target_labels", tensor(image["labels"], {count}, at::kLong), TK_ROLE_PLAIN,
             TK_BATCH_RAGGED}},
           {}});
      if (!image.contains("masks")) continue;
      samples.back().set({"target_masks",
                          tensor(image["masks"], {std::ssize(image["masks"]) / 4, 4}, at::kInt),
                          TK_ROLE_PLAIN, TK_BATCH_RAGGED});
      samples.back().set({"target_mask_size", tensor(image["mask_size"], {2}, at::kLong),
                          TK_ROLE_PLAIN, TK_BATCH_STACK});
    }
    return collate(samples);
  }

  /// Holds each term, divided as in training, to 1e-4 of the expected one. Returns their sum.
  at::Tensor expect_terms(const std::string& name, const Record& outputs, const Batch& batch,
                          const Json& expected, const Json& description = Json::object()) {
    const Loss loss(session, {{"use", name}}, description);
    LossTotals totals;
    totals.add_counts(loss, batch, {});
    const Record sums = loss.sum(outputs, batch.record, {.training = true});
    EXPECT_EQ(sums.fields.size(), expected.size());
    at::Tensor total = tensor({0}, {});
    for (const Field& sum : sums.fields) {
      const at::Tensor term = sum.tensor.div(totals.divisor(sum.name));
      const double wanted = expected.at(sum.name);
      EXPECT_NEAR(term.item<double>(), wanted, 1e-4 * wanted) << sum.name;
      total = total.add(term);
    }
    return total;
  }
};

}  // namespace toolkit::test
