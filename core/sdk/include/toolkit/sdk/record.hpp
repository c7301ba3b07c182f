#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "toolkit/sdk/tensor.hpp"

namespace tk {

struct Field {
  std::string name;
  Tensor tensor;
  tk_role role = TK_ROLE_PLAIN;
  tk_batching batching = TK_BATCH_NONE;
};

/// Named tensors plus text. A copy shares the tensors and is otherwise independent.
class Record {
 public:
  Record() { check(host().record->create(context(), nullptr, &handle_)); }
  Record(const Record& other) { check(host().record->create(context(), other.handle_, &handle_)); }
  Record(Record&& other) noexcept
      : handle_(std::exchange(other.handle_, nullptr)), owned_(other.owned_) {}
  Record& operator=(Record other) noexcept {
    std::swap(handle_, other.handle_);
    std::swap(owned_, other.owned_);
    return *this;
  }
  ~Record() {
    if (owned_) host().record->destroy(handle_);
  }

  /// Refers to a record of the host's. Bind the result to a const if the handle was one.
  static Record borrow(const tk_record* handle) { return Record(const_cast<tk_record*>(handle)); }
  tk_record* handle() const { return handle_; }

  std::optional<Field> find(const std::string& name) const {
    tk_field field = blank();
    if (!host().record->find(handle_, name.c_str(), &field)) return std::nullopt;
    return copy_of(field);
  }
  bool has(const std::string& name) const { return find(name).has_value(); }

  /// Throws if there is no such field.
  Tensor operator[](const std::string& name) const {
    if (std::optional<Field> field = find(name)) return std::move(field->tensor);
    std::string present;
    for (const Field& field : fields()) present += (present.empty() ? "" : ", ") + field.name;
    throw BadInput("needs a field '", name, "', but the record has only [", present,
                   "]; check that the recipe's components suit each other and the data");
  }

  std::vector<Field> fields() const {
    std::vector<Field> all;
    tk_field field = blank();
    while (host().record->at(handle_, all.size(), &field)) all.push_back(copy_of(field));
    return all;
  }

  void set(const Field& field) { set(field.name, field.tensor, field.role, field.batching); }
  void set(const std::string& name, const Tensor& tensor, tk_role role = TK_ROLE_PLAIN,
           tk_batching batching = TK_BATCH_NONE) {
    const tk_field field{sizeof(tk_field), name.c_str(), tensor.handle(), role, batching};
    check(host().record->set(context(), handle_, &field));
  }
  void erase(const std::string& name) { host().record->erase(handle_, name.c_str()); }

  /// Empty if the key is absent.
  std::string text(const std::string& key) const {
    const char* value = host().record->text(handle_, key.c_str());
    return value != nullptr ? value : "";
  }
  void set_text(const std::string& key, const std::string& value) {
    check(host().record->set_text(context(), handle_, key.c_str(), value.c_str()));
  }

  /// Adds what the reader for that kind of file makes of it, or of `bytes` in its place.
  void read(const std::string& path, std::string_view bytes = {}) {
    const tk_source source{sizeof(tk_source), path.c_str(), bytes.data(), bytes.size()};
    check(host().read(context(), &source, handle_));
  }

 private:
  explicit Record(tk_record* borrowed) : handle_(borrowed), owned_(false) {}

  static tk_field blank() { return {sizeof(tk_field), nullptr, nullptr, 0, 0}; }
  static Field copy_of(const tk_field& field) {
    return {field.name, Tensor::share(field.tensor), field.role, field.batching};
  }

  tk_record* handle_ = nullptr;
  bool owned_ = true;
};

/// Takes the records that a reader or a transform makes.
class Sink {
 public:
  explicit Sink(tk_sink* sink) : sink_(sink) {}
  void operator()(const Record& record) const {
    check(host().record->emit(context(), sink_, record.handle()));
  }

 private:
  tk_sink* sink_;
};

}  // namespace tk
