#include "host/distributed/buckets.hpp"

#include <ATen/core/grad_mode.h>
#include <ATen/record_function.h>
#include <torch/csrc/autograd/function_hook.h>
#include <torch/csrc/autograd/variable.h>

#include "host/base/error.hpp"

namespace toolkit {
namespace {

constexpr size_t kBucketBytes = size_t{16} << 20;

/// Each gradient starts on a cache line.
int64_t room_for(const at::Tensor& parameter) { return (parameter.numel() + 15) / 16 * 16; }

struct AfterAccumulation : torch::autograd::PostAccumulateGradHook {
  explicit AfterAccumulation(std::function<void()> body) : run(std::move(body)) {}
  void operator()(const at::Tensor& /*parameter*/) override { run(); }
  std::function<void()> run;
};

}  // namespace

GradientBuckets::GradientBuckets(Group replicas, const std::vector<at::Tensor>& parameters)
    : replicas_(std::move(replicas)) {
  if (replicas_.size() == 1) return;
  std::vector<at::Tensor> members;
  size_t bytes = 0;
  for (auto parameter = parameters.rbegin(); parameter != parameters.rend(); ++parameter) {
    members.push_back(*parameter);
    bytes += parameter->nbytes();
    if (bytes < kBucketBytes && parameter + 1 != parameters.rend()) continue;
    add_bucket(std::exchange(members, {}));
    bytes = 0;
  }
  for (Bucket& bucket : buckets_) {
    for (size_t index = 0; index < bucket.members.size(); ++index) {
      torch::autograd::impl::set_post_acc_grad_hooks(
          bucket.members[index].parameter,
          std::make_unique<AfterAccumulation>([this, &bucket, index] {
            if (final_) fill(bucket, index);
          }));
    }
  }
}

GradientBuckets::~GradientBuckets() {
  for (const Bucket& bucket : buckets_) {
    for (const Member& member : bucket.members)
      torch::autograd::impl::set_post_acc_grad_hooks(member.parameter, nullptr);
  }
}

void GradientBuckets::add_bucket(const std::vector<at::Tensor>& parameters) {
  int64_t size = std::ssize(parameters);
  for (const at::Tensor& parameter : parameters) size += room_for(parameter);
  Bucket& bucket = buckets_.emplace_back();
  bucket.memory = parameters.front().detach().new_zeros({size});
  int64_t offset = 0;
  for (const at::Tensor& parameter : parameters) {
    bucket.members.push_back(
        {parameter, bucket.memory.as_strided(parameter.sizes(), parameter.strides(), offset)});
    offset += room_for(parameter);
  }
  bucket.users = bucket.memory.slice(0, offset);
}

void GradientBuckets::begin() {
  final_ = true;
  started_ = 0;
  for (Bucket& bucket : buckets_) {
    bucket.users.fill_(1);
    bucket.filled = 0;
    for (Member& member : bucket.members) member.filled = false;
  }
}

void GradientBuckets::fill(Bucket& bucket, size_t index) {
  const at::NoGradGuard no_grad;
  Member& member = bucket.members[index];
  if (std::exchange(member.filled, true))
    throw Failure("two stages of the model use one parameter, which cannot be recomputed");
  at::Tensor& gradient = member.parameter.mutable_grad();
  if (gradient.defined()) {
    gradient = member.room.copy_(gradient);
  } else {
    member.room.zero_();
    bucket.users[static_cast<int64_t>(index)].zero_();
  }
  ++bucket.filled;
  // Every replica starts its buckets in the same order, whichever is full first.
  for (; started_ < buckets_.size(); ++started_) {
    Bucket& next = buckets_[started_];
    if (next.filled < next.members.size()) break;
    next.summed = replicas_.start_sum(next.memory);
  }
}

void GradientBuckets::finish() {
  if (buckets_.empty()) return;
  RECORD_USER_SCOPE("reduce");
  final_ = false;
  for (Bucket& bucket : buckets_) {
    for (size_t index = 0; index < bucket.members.size(); ++index) {
      if (!bucket.members[index].filled) fill(bucket, index);
    }
  }
  for (Bucket& bucket : buckets_) {
    std::exchange(bucket.summed, {})();
    for (int64_t index = 0; index < std::ssize(bucket.members); ++index) {
      const Member& member = bucket.members[index];
      if (!member.parameter.grad().defined() && bucket.users[index].item<float>() > 0)
        member.parameter.mutable_grad() = member.room;
    }
  }
}

}  // namespace toolkit
