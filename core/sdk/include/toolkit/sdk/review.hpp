// Lets a metric add to a report; toolkit/abi/review.h has the contract.
//     TK_PLUGIN(tk::with_review<Hits>(tk::metric<Hits>("hits")))
#pragma once

#include <string>
#include <vector>

#include "toolkit/abi/review.h"
#include "toolkit/sdk/plugin.hpp"

namespace tk {

/// One or both of:
///     void score_sample(const Record& tally, const NodeWriter& results) const;
///     void review(const std::vector<Record>& tallies, const NodeWriter& findings) const;
/// The component keeps the extensions that it has.
template <class T>
tk_component with_review(tk_component component) {
  static const tk_review functions = [] {
    tk_review table{};
    table.struct_size = sizeof(table);
    if constexpr (requires { &T::score_sample; }) {
      table.score_sample = [](void* self, tk_context* context, const tk_record* tally,
                              tk_node* results) {
        return detail::guarded(context, [&] {
          detail::shared<T>(self).score_sample(Record::borrow(tally), NodeWriter(results));
        });
      };
    }
    if constexpr (requires { &T::review; }) {
      table.review = [](void* self, tk_context* context, const tk_record* const* tallies,
                        size_t count, tk_node* findings) {
        return detail::guarded(context, [&] {
          std::vector<Record> records;
          records.reserve(count);
          for (size_t i = 0; i < count; ++i) records.push_back(Record::borrow(tallies[i]));
          detail::shared<T>(self).review(records, NodeWriter(findings));
        });
      };
    }
    return table;
  }();
  static const auto others = component.extension;
  component.extension = [](const char* id) -> const void* {
    if (std::string(id) == TK_REVIEW_EXTENSION) return &functions;
    return others != nullptr ? others(id) : nullptr;
  };
  return component;
}

}  // namespace tk
