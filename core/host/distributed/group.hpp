#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "host/base/json.hpp"
#include "host/record/record.hpp"

namespace toolkit {

struct Backends;

/// What one rank sends to another. Tensors arrive with their strides, and without their history.
struct Message {
  Json note{};
  std::vector<Record> records{};
};

/// Some ranks that exchange tensors through c10d. All of them must make the same collective calls
/// in the same order. In a group of one these do nothing. Copies are the same group.
class Group {
 public:
  /// Returns once an exchange that is under way is over; on a GPU, once later work waits for it.
  using Wait = std::function<void()>;
  /// Called while a failed exchange's exception is being handled, to throw a better one.
  using Explain = std::function<void()>;

  Group() = default;
  Group(std::shared_ptr<const Backends> backends, Explain explain);

  int64_t rank() const;
  int64_t size() const;

  /// Each is in place, on a contiguous tensor.
  [[nodiscard]] Wait start_sum(const at::Tensor& tensor) const;
  void sum(const at::Tensor& tensor) const { start_sum(tensor)(); }
  void copy_from_first(const at::Tensor& tensor) const;

  /// Every rank's value, in order.
  std::vector<Json> gather_all(const Json& own) const;
  bool any(bool own) const;
  /// On the first rank, every rank's message, in order and on the CPU; elsewhere nothing.
  std::vector<Message> gather(Message own) const;

  /// The tensors must not change until the wait is over. Messages to a peer arrive in order.
  [[nodiscard]] Wait send(int64_t peer, const Message& message) const;
  /// Tensors that were not on the sender's CPU arrive on `device`.
  Message receive(int64_t peer, at::Device device = at::kCPU) const;

 private:
  template <class Start>
  Wait start(const at::Tensor& tensor, const Start& operation) const;
  Wait start_send(int64_t peer, const at::Tensor& tensor) const;
  void receive_into(int64_t peer, const at::Tensor& tensor) const;
  at::Tensor gather_rows(const at::Tensor& row) const;

  std::shared_ptr<const Backends> backends_;
  Explain explain_;
};

}  // namespace toolkit
