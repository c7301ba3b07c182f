#pragma once

#include <cstring>
#include <map>

#include "support/command_test.hpp"

namespace toolkit::test {

/// Compares runs that differ in their processes, precision or device.
class ScalingTest : public CommandTest {
 protected:
  using Values = std::map<std::string, std::vector<double>>;

  static Strings words(const std::string& text) { return split(trim(text), ' '); }

  static size_t occurrences(const std::string& text, const std::string& part) {
    size_t count = 0;
    for (size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1))
      ++count;
    return count;
  }

  /// A small run of each family with momentum SGD: an epoch has 12 samples, and 5 are validated.
  static std::string small_run(const std::string& plugin, const std::string& rule = "sgd") {
    const std::map<std::string, std::string> own{
        {"ssd_resnet34", "--set input_size=64 --set dataset.size=64"},
        {"detr", "--set input_size=64 --set dataset.size=64"},
        {"dfine", "--set input_size=64 --set dataset.size=64"},
        {"rfdetr", "--set input_size=64 --set dataset.size=64"},
        {"pranet", "--set input_size=64 --set dataset.size=64 --set train.scales=1"},
        {"unet_pipe", "--set model.n_feat=4 --set model.depth=2 --set dataset.size=16"},
        {"vitpose", "--set input_size=64,64 --set dataset.size=64"},
        {"fastpose", "--set input_size=64,64 --set dataset.size=64"}};
    return fmt::format(
        "--plugin {} {} --set dataset.train=12 --set dataset.val=5 --threads 1 --log-every 1 "
        "--set optimizer.name={} --set optimizer.momentum=0.9 ",
        plugin, own.at(plugin), rule);
  }

  /// From random weights a deep ResNet is chaotic: a change of rounding alone moves PraNet's first
  /// gradient by 2%. These flags start it with weak residual branches, as trained ones have.
  std::string calm_start(const std::string& plugin) const {
    if (plugin == "unet_pipe") return "";
    const char* last_norm = plugin == "ssd_resnet34" ? "bn2.weight" : "bn3.weight";
    train(small_run(plugin) + "--no-eval --max-steps 0", "first");
    std::string bytes = tensor_bytes("first/last.safetensors");
    Json entries = header("first/last.safetensors");
    entries.erase("__metadata__");
    constexpr float kWeak = 0.05F;
    for (const auto& [name, entry] : entries.items()) {
      if (!name.ends_with(last_norm) || name.find('/') != std::string::npos) continue;
      for (size_t at = entry["data_offsets"][0]; at < entry["data_offsets"][1]; at += sizeof(kWeak))
        std::memcpy(&bytes[at], &kWeak, sizeof(kWeak));
    }
    const std::string text = entries.dump();
    const uint64_t length = text.size();
    scratch.write(
        "calm.safetensors",
        std::string(reinterpret_cast<const char*>(&length), sizeof(length)) + text + bytes);
    return "--weights calm.safetensors ";
  }

  Outcome train(const std::string& flags, const std::string& out,
                const Strings& variables = {}) const {
    return succeed("train", words(flags) + Strings{"--out", out}, variables);
  }

  std::vector<double> losses(const std::string& run) const {
    std::vector<double> all;
    for (const Json& line : events(run, "step")) all.push_back(line["loss"]);
    return all;
  }

  /// Every tensor of a run's checkpoint.
  Values values(const std::string& run, const std::string& file = "/last.safetensors") const {
    const std::string bytes = tensor_bytes(run + file);
    Json entries = header(run + file);
    entries.erase("__metadata__");
    Values all;
    for (const auto& [name, entry] : entries.items()) {
      const size_t begin = entry["data_offsets"][0];
      const std::string_view own =
          std::string_view(bytes).substr(begin, entry["data_offsets"][1].get<size_t>() - begin);
      all[name] = entry["dtype"] == "F32" ? decode<float>(own) : decode<int64_t>(own);
    }
    return all;
  }

  /// Weights and statistics, without the training state.
  Values model_values(const std::string& run) const {
    Values all = values(run);
    std::erase_if(all,
                  [](const auto& entry) { return entry.first.find('/') != std::string::npos; });
    return all;
  }

  void expect_close(const std::string& run, const std::string& other, double tolerance) const {
    const Values ours = model_values(run);
    const Values theirs = model_values(other);
    ASSERT_EQ(ours.size(), theirs.size());
    std::pair<double, std::string> worst;
    for (const auto& [name, numbers] : ours) {
      const double* expected = theirs.at(name).data();
      for (const double number : numbers) {
        const double distance = std::abs(number - *expected++);
        if (std::isnan(distance) || distance > worst.first) worst = {distance, name};
      }
    }
    EXPECT_LE(worst.first, tolerance) << worst.second << " of " << run;
  }

  void expect_identical(const std::string& run, const std::string& other) const {
    for (const std::string file : {"/last.safetensors", "/best.safetensors"})
      EXPECT_TRUE(tensor_bytes(run + file) == tensor_bytes(other + file)) << run << file;
  }

  /// Stops a run after `steps` and resumes it, with no flag.
  void expect_exact_resume(const std::string& flags, int steps) const {
    for (const char* run : {"unbroken", "broken"}) fs::remove_all(scratch / run);
    train(flags, "unbroken");
    train(fmt::format("{} --max-steps {}", flags, steps), "broken");
    EXPECT_EQ(losses("broken").size(), steps);
    EXPECT_THAT(succeed("train", {"--resume", "broken"}).err, Not(HasSubstr("differ")));
    EXPECT_TRUE(tensor_bytes("broken/last.safetensors") ==
                tensor_bytes("unbroken/last.safetensors"))
        << flags;
    EXPECT_EQ(losses("broken"), losses("unbroken")) << flags;
  }

  /// The variables that give a command fixtures/mock_device.cpp. LD_PRELOAD cannot name a path with
  /// a space in it.
  const Strings with_mock{"LD_PRELOAD=mock_device.so",
                          "LD_LIBRARY_PATH=" TOOLKIT_FIXTURE_FOLDER "/preloaded"};

 private:
  template <class Number>
  static std::vector<double> decode(std::string_view bytes) {
    std::vector<Number> numbers(bytes.size() / sizeof(Number));
    std::memcpy(numbers.data(), bytes.data(), bytes.size());
    return {numbers.begin(), numbers.end()};
  }
};

}  // namespace toolkit::test
