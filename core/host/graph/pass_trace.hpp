#pragma once

#include <optional>
#include <unordered_map>

#include "host/plugin/pass_watcher.hpp"
#include "host/record/record.hpp"

namespace toolkit {

/// A model's forward pass in the present step. The watcher may be null.
using ForwardPass = std::function<Record(const Record& batch, PassWatcher* watcher)>;

/// The operations that a model asks a GPU for in one forward pass, with all their arguments.
///
/// A graph repeats these whatever the model would do now, and nothing tells the host that a plugin
/// has looked at the step. So before each replay the model is run on stand-ins, which have shapes
/// but no numbers, and must ask for the very same again.
class PassTrace final : PassWatcher {
 public:
  explicit PassTrace(at::Device device) : device_(device) {}

  /// An ordinary pass, which takes the place of what was traced before.
  Record record(const ForwardPass& forward, const Record& batch);
  /// What the model did in it that a graph would not repeat, to follow "the model"; or "".
  const std::string& obstacle() const { return obstacle_; }
  /// Stand-ins for the batch's fields that the pass used.
  const Record& inputs() const { return inputs_; }
  /// Whether those have the same shapes in `batch`.
  bool fits(const Record& batch) const;

  /// The pass again, with no upload and no random draw, to be captured. Throws if it differs.
  Record repeat(const ForwardPass& forward, const Record& batch);
  /// Whether the pass is the same in this step. Computes nothing but dropout's new masks.
  bool confirm(const ForwardPass& forward, const Record& batch);

 private:
  enum class Mode : uint8_t { kRecord, kRepeat, kConfirm };

  struct Result {
    std::optional<size_t> argument{};  ///< Which tensor argument it is, if it is no new tensor.
    at::Tensor stand_in{};
  };
  struct Step {
    std::string key;
    std::vector<at::Tensor> constants{};  ///< On the device.
    at::Tensor mask{};                    ///< Dropout's.
    uint64_t draws = 0;                   ///< How far it moves the call's generator.
    std::vector<Result> results{};
  };

  void run(Call& call, const c10::OperatorHandle& operation, torch::jit::Stack& stack,
           c10::function_ref<void()> execute) override;
  void note_obstacle(const std::string& doing) override;

  Record watch(Mode mode, const ForwardPass& forward, const Record& batch);
  /// Adds to a key what tells this argument from any other.
  void describe(const c10::IValue& value, std::string& key);
  void describe_tensor(const at::Tensor& tensor, std::string& key);
  Step& step_with(std::string key);
  void compute(Step& step, Call& call, const c10::OperatorHandle& operation,
               torch::jit::Stack& stack, c10::function_ref<void()> execute);
  void record_results(Step& step, const std::vector<at::Tensor>& results,
                      const std::vector<at::Tensor>& arguments);

  at::Device device_;
  std::vector<Step> steps_;  ///< The last one has the outputs as its arguments.
  Record inputs_;
  std::vector<at::Tensor> state_;  ///< Keys hold these tensors' addresses.
  std::string obstacle_;

  // Of the pass under way.
  Mode mode_ = Mode::kRecord;
  const Record* batch_ = nullptr;
  size_t position_ = 0;
  std::unordered_map<const void*, std::array<size_t, 2>> origins_;  ///< A step, and which result.
};

}  // namespace toolkit
