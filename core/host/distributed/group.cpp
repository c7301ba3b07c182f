#include "host/distributed/group.hpp"

#include <cstring>

#include "host/distributed/backends.hpp"

namespace toolkit {
namespace {

/// A tensor up to this size travels inside its message's header.
constexpr size_t kInlineBytes = 1 << 15;
/// A value up to this size is gathered in one exchange.
constexpr int64_t kFirstRowBytes = 1024;

using Bytes = std::vector<uint8_t>;

/// The length of `bytes` and as many of them as fit, in `size` bytes.
at::Tensor framed(const Bytes& bytes, int64_t size) {
  at::Tensor row = at::zeros({size}, at::kByte);
  const int64_t length = std::ssize(bytes);
  std::memcpy(row.data_ptr(), &length, sizeof(length));
  std::copy_n(bytes.begin(), std::min<int64_t>(length, size - int64_t{sizeof(length)}),
              row.data_ptr<uint8_t>() + sizeof(length));
  return row;
}

int64_t framed_size(const at::Tensor& row) {
  int64_t length = 0;
  std::memcpy(&length, row.const_data_ptr(), sizeof(length));
  return length + static_cast<int64_t>(sizeof(length));
}

Json unframed(const at::Tensor& row) {
  const auto* const bytes = row.const_data_ptr<uint8_t>();
  return Json::from_msgpack(bytes + sizeof(int64_t), bytes + framed_size(row));
}

/// The memory of a tensor that has no gaps, as one row of bytes.
at::Tensor memory_of(const at::Tensor& dense) { return as_stored(dense).view(at::kByte); }

/// Adds the tensor to `separate` unless it goes in the description.
Json describe_field(const Field& field, std::vector<at::Tensor>& separate) {
  at::Tensor tensor = field.tensor.detach();
  if (!tensor.is_non_overlapping_and_dense()) tensor = tensor.clone();
  Json description{{"name", field.name},
                   {"role", field.role},
                   {"batching", field.batching},
                   {"type", tensor.scalar_type()},
                   {"sizes", tensor.sizes().vec()},
                   {"strides", tensor.strides().vec()},
                   {"on_cpu", tensor.is_cpu()}};
  if (tensor.is_cpu() && tensor.nbytes() <= kInlineBytes) {
    const auto* const data = static_cast<const uint8_t*>(tensor.const_data_ptr());
    description["bytes"] = Json::binary(Bytes(data, data + tensor.nbytes()));
  } else if (tensor.numel() > 0) {
    separate.push_back(memory_of(tensor));
  }
  return description;
}

/// Adds the tensor to `separate` if its values are still to come.
Field allocate_field(const Json& description, at::Device device,
                     std::vector<at::Tensor>& separate) {
  const at::Tensor tensor =
      at::empty_strided(description["sizes"].get<std::vector<int64_t>>(),
                        description["strides"].get<std::vector<int64_t>>(),
                        at::dtype(description["type"].get<at::ScalarType>())
                            .device(description["on_cpu"] ? at::kCPU : device));
  if (description.contains("bytes")) {
    std::ranges::copy(description["bytes"].get_binary(), static_cast<uint8_t*>(tensor.data_ptr()));
  } else if (tensor.numel() > 0) {
    separate.push_back(memory_of(tensor));
  }
  return {description["name"], tensor, description["role"], description["batching"]};
}

template <class Body>
auto explained(const Group::Explain& explain, const Body& body) try {
  return body();
} catch (...) {
  if (explain) explain();
  throw;
}

}  // namespace

Group::Group(std::shared_ptr<const Backends> backends, Explain explain)
    : backends_(std::move(backends)), explain_(std::move(explain)) {}

int64_t Group::rank() const { return backends_ ? backends_->host->getRank() : 0; }

int64_t Group::size() const { return backends_ ? backends_->host->getSize() : 1; }

template <class Start>
Group::Wait Group::start(const at::Tensor& tensor, const Start& operation) const {
  if (!backends_) return [] {};
  // Without NCCL, a device's tensors go by way of the CPU.
  std::vector<at::Tensor> tensors{backends_->device ? tensor : tensor.cpu()};
  c10d::Backend& backend = tensors[0].is_cpu() ? *backends_->host : *backends_->device;
  const c10::intrusive_ptr<c10d::Work> work =
      explained(explain_, [&] { return operation(backend, tensors); });
  return [work, tensor, staged = tensors[0], explain = explain_] {
    explained(explain, [&] { work->wait(); });
    if (staged.device() != tensor.device()) tensor.copy_(staged);
  };
}

Group::Wait Group::start_sum(const at::Tensor& tensor) const {
  return start(tensor, [](c10d::Backend& backend, auto& list) { return backend.allreduce(list); });
}

void Group::copy_from_first(const at::Tensor& tensor) const {
  start(tensor, [](c10d::Backend& backend, auto& list) { return backend.broadcast(list); })();
}

at::Tensor Group::gather_rows(const at::Tensor& row) const {
  at::Tensor rows = at::empty({size(), row.numel()}, at::kByte);
  std::vector<std::vector<at::Tensor>> outputs{rows.unbind()};
  start(row,
        [&](c10d::Backend& backend, auto& list) { return backend.allgather(outputs, list); })();
  return rows;
}

std::vector<Json> Group::gather_all(const Json& own) const {
  if (!backends_) return std::vector<Json>(1, own);
  const Bytes bytes = Json::to_msgpack(own);
  at::Tensor rows = gather_rows(framed(bytes, kFirstRowBytes));
  int64_t longest = 0;
  for (const at::Tensor& row : rows.unbind()) longest = std::max(longest, framed_size(row));
  if (longest > kFirstRowBytes) rows = gather_rows(framed(bytes, longest));
  std::vector<Json> values;
  for (const at::Tensor& row : rows.unbind()) values.push_back(unframed(row));
  return values;
}

bool Group::any(bool own) const { return std::ranges::count(gather_all(own), Json(true)) != 0; }

std::vector<Message> Group::gather(Message own) const {
  for (Record& record : own.records) {
    for (Field& field : record.fields) field.tensor = field.tensor.cpu();
  }
  if (rank() != 0) {
    send(0, own)();
    return {};
  }
  std::vector<Message> messages;
  messages.push_back(std::move(own));
  for (int64_t peer = 1; peer < size(); ++peer) messages.push_back(receive(peer));
  return messages;
}

Group::Wait Group::start_send(int64_t peer, const at::Tensor& tensor) const {
  return start(backends_->device ? tensor : tensor.cpu(), [&](c10d::Backend& backend, auto& list) {
    return backend.send(list, static_cast<int>(peer), /*tag=*/0);
  });
}

void Group::receive_into(int64_t peer, const at::Tensor& tensor) const {
  start(tensor, [&](c10d::Backend& backend, auto& list) {
    return backend.recv(list, static_cast<int>(peer), /*tag=*/0);
  })();
}

Group::Wait Group::send(int64_t peer, const Message& message) const {
  Json header{{"note", message.note}, {"records", Json::array()}};
  std::vector<at::Tensor> separate;
  for (const Record& record : message.records) {
    Json fields = Json::array();
    for (const Field& field : record.fields) fields.push_back(describe_field(field, separate));
    header["records"].push_back({{"fields", std::move(fields)}, {"texts", record.texts}});
  }
  const Bytes bytes = Json::to_msgpack(header);
  const at::Tensor first = framed(bytes, kFirstRowBytes);
  std::vector<Wait> waits{start_send(peer, first)};
  if (framed_size(first) > kFirstRowBytes)
    waits.push_back(start_send(peer, framed(bytes, framed_size(first))));
  for (const at::Tensor& tensor : separate) waits.push_back(start_send(peer, tensor));
  return [waits = std::move(waits)] {
    for (const Wait& wait : waits) wait();
  };
}

Message Group::receive(int64_t peer, at::Device device) const {
  at::Tensor row = at::empty({kFirstRowBytes}, at::kByte);
  receive_into(peer, row);
  if (framed_size(row) > kFirstRowBytes) {
    row = at::empty({framed_size(row)}, at::kByte);
    receive_into(peer, row);
  }
  const Json header = unframed(row);
  Message message{.note = header["note"]};
  std::vector<at::Tensor> separate;
  for (const Json& described : header["records"]) {
    Record& record = message.records.emplace_back();
    described["texts"].get_to(record.texts);
    for (const Json& field : described["fields"])
      record.fields.push_back(allocate_field(field, device, separate));
  }
  for (const at::Tensor& tensor : separate) receive_into(peer, tensor);
  return message;
}

}  // namespace toolkit
