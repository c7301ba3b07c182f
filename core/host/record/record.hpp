#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include <ATen/core/Tensor.h>

#include "toolkit/abi/record.h"

namespace toolkit {

struct Field {
  std::string name;
  at::Tensor tensor;
  tk_role role = TK_ROLE_PLAIN;
  tk_batching batching = TK_BATCH_NONE;
};

inline Field image_field(at::Tensor tensor) {
  return {"image", std::move(tensor), TK_ROLE_IMAGE, TK_BATCH_STACK};
}

/// The elements of a contiguous tensor on the CPU.
inline std::string_view bytes_of(const at::Tensor& tensor) {
  return {static_cast<const char*>(tensor.const_data_ptr()), tensor.nbytes()};
}

/// The memory of a tensor that has no gaps, as one row.
inline at::Tensor as_stored(const at::Tensor& dense) {
  return dense.as_strided({dense.numel()}, {1});
}

/// Whether the field has a value for each pixel.
inline bool is_dense(const Field& field) {
  return field.role == TK_ROLE_IMAGE || field.role == TK_ROLE_MASK || field.role == TK_ROLE_HEATMAP;
}

/// Whether its values are class ids, which must not be blended.
inline bool holds_classes(const Field& field) {
  return field.role == TK_ROLE_MASK && !field.tensor.is_floating_point();
}

}  // namespace toolkit

/// Everything that moves between components. Copies share their tensors.
struct tk_record {
  std::vector<toolkit::Field> fields;
  std::map<std::string, std::string, std::less<>> texts;

  const toolkit::Field* find(std::string_view name) const {
    for (const toolkit::Field& field : fields) {
      if (field.name == name) return &field;
    }
    return nullptr;
  }

  /// The first with that role, or null.
  const toolkit::Field* with_role(tk_role role) const {
    const auto found = std::ranges::find(fields, role, &toolkit::Field::role);
    return found == fields.end() ? nullptr : &*found;
  }
  const toolkit::Field* image() const { return with_role(TK_ROLE_IMAGE); }

  int64_t bytes() const {
    int64_t total = 0;
    for (const toolkit::Field& field : fields) total += static_cast<int64_t>(field.tensor.nbytes());
    return total;
  }

  /// Adds a field, or replaces the one of that name in its place.
  void set(toolkit::Field field) {
    for (toolkit::Field& existing : fields) {
      if (existing.name != field.name) continue;
      existing = std::move(field);
      return;
    }
    fields.push_back(std::move(field));
  }

  /// "" if the key is absent.
  std::string text(std::string_view key) const {
    const auto found = texts.find(key);
    return found == texts.end() ? "" : found->second;
  }
};

/// Collects what a reader or a transform emits.
struct tk_sink {
  std::vector<tk_record> records;
  std::function<void(const tk_record&)> take{};  ///< If set, it gets them instead, one by one.
};

namespace toolkit {

using Record = tk_record;

/// As the ABI takes several records.
inline std::vector<const Record*> pointers_to(const std::vector<Record>& records) {
  std::vector<const Record*> pointers;
  pointers.reserve(records.size());
  for (const Record& record : records) pointers.push_back(&record);
  return pointers;
}

}  // namespace toolkit
