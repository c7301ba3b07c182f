#pragma once

#include "support/http_server.hpp"
#include "support/scaling_test.hpp"

namespace toolkit::test {

/// Has a tiny D-FINE as a folder of Hugging Face's, and the answers of a hub that holds it.
class HubModelTest : public ScalingTest {
 protected:
  static constexpr const char* kHubCommit = "0123456789abcdef0123456789abcdef01234567";

  /// Writes the folder "model", and returns its name.
  std::string write_hub_model() const {
    scratch.write("untrained.yaml", R"(
      {plugin: dfine, input_size: 64, threads: 1, dataset: {size: 64, train: 2, val: 0},
       model: {stem_channels: [8, 8], middle_channels: [8, 8, 8, 8], affine: 0, points: [2, 2],
               stage_channels: [16, 16, 32, 32], stage_blocks: [1, 1, 1, 1], queries: 10,
               stage_layers: [1, 1, 1, 1], encoder_width: 32, encoder_hidden: 32, branch_width: 8,
               branch_blocks: 1, decoder_width: 32, decoder_hidden: 32, decoder_layers: 2}})");
    train("--config untrained.yaml --max-steps 0 --no-eval", "untrained");
    scratch.write("model/model.safetensors", read("untrained/last.safetensors"));
    scratch.write("model/config.json", R"(
      {"model_type": "d_fine", "id2label": {"0": "dog", "1": "cow", "2": "cat"}, "num_queries": 10,
       "backbone_config": {"model_type": "hgnet_v2", "out_indices": [3, 4],
         "stem_channels": [3, 8, 8], "stage_mid_channels": [8, 8, 8, 8],
         "stage_out_channels": [16, 16, 32, 32], "stage_num_blocks": [1, 1, 1, 1],
         "stage_numb_of_layers": [1, 1, 1, 1]},
       "num_feature_levels": 2, "encode_proj_layers": [1], "encoder_hidden_dim": 32,
       "encoder_ffn_dim": 32, "hidden_expansion": 0.5, "depth_mult": 0.34, "d_model": 32,
       "decoder_ffn_dim": 32, "decoder_layers": 2, "decoder_n_points": [2, 2]})");
    scratch.write("model/preprocessor_config.json", R"({"size": {"height": 64, "width": 64}})");
    return "model";
  }

  /// What the hub calls that file of the folder: a small one as git does, a large one by SHA-256.
  std::string tag_of(const std::string& name) const {
    const std::string file = "model/" + name;
    const std::string sum = scratch.shell(
        name.ends_with(".json")
            ? fmt::format("(printf 'blob {}\\0'; cat {}) | sha1sum", read(file).size(), file)
            : "sha256sum " + file);
    return sum.substr(0, sum.find(' '));
  }
  std::string hub_headers(const std::string& name, const std::string& commit = kHubCommit) const {
    return fmt::format("X-Repo-Commit: {}\r\n{}: \"{}\"\r\n", commit,
                       name.ends_with(".json") ? "ETag" : "X-Linked-Etag", tag_of(name));
  }
  /// Every model of this hub has the files of the folder.
  std::string hub_answer(const HttpRequest& request, const std::string& commit = kHubCommit) const {
    const std::string name = fs::path(request.path).filename();
    return exists("model/" + name)
               ? HttpServer::response(200, hub_headers(name, commit), read("model/" + name))
               : HttpServer::response(404, "");
  }
  static Strings online(const HttpServer& hub) {
    return {"HF_ENDPOINT=" + hub.url(), "HF_HUB_OFFLINE=0"};
  }
};

}  // namespace toolkit::test
