// The tables of optional abilities. A class has one if it has the methods that plugin.hpp lists.
#pragma once

#include <string_view>

#include "toolkit/sdk/callback.hpp"
#include "toolkit/sdk/node.hpp"
#include "toolkit/sdk/stage.hpp"

namespace tk::detail {

template <class T>
const void* stages_extension(const char* id) {
  if constexpr (requires { &T::stages; }) {
    static const tk_stages table{sizeof(tk_stages),
                                 [](void* self, tk_context* context, tk_node* list) {
                                   return guarded(context, [&] {
                                     for (const Stage& stage : shared<T>(self).stages()) {
                                       const NodeWriter entry = NodeWriter(list).append();
                                       entry.set("name", stage.name);
                                       entry.set("scopes", stage.scopes);
                                       entry.set("reads", stage.reads);
                                       entry.set("writes", stage.writes);
                                     }
                                   });
                                 },
                                 [](void* self, tk_context* context, size_t index,
                                    const tk_record* inputs, tk_record* outputs) {
                                   return fill<T>(
                                       self, context, outputs, [&](const T& it, Record& record) {
                                         it.stages().at(index).run(Record::borrow(inputs), record);
                                       });
                                 }};
    if (std::string_view(id) == TK_STAGES_EXTENSION) return &table;
  }
  return nullptr;
}

template <class T>
const void* model_extension(const char* id) {
  if constexpr (requires { &T::prepare_batch; }) {
    static const tk_prepare table{
        sizeof(tk_prepare), [](void* self, tk_context* context, const tk_record* batch,
                               bool few_shapes, tk_record* fields) {
          return fill<T>(self, context, fields, [&](const T& it, Record& record) {
            it.prepare_batch(Record::borrow(batch), few_shapes, record);
          });
        }};
    if (std::string_view(id) == TK_PREPARE_EXTENSION) return &table;
  }
  return stages_extension<T>(id);
}

template <class T>
const void* graph_extension(const char* id) {
  if constexpr (requires { &T::apply_graph; }) {
    static const tk_graph table = [] {
      tk_graph made{};
      made.struct_size = sizeof(made);
      made.apply = [](void* self, tk_context* context, const tk_record* inputs,
                      tk_record* outputs) {
        return fill<T>(self, context, outputs, [&](const T& it, Record& record) {
          it.apply_graph(Record::borrow(inputs), record);
        });
      };
      if constexpr (requires { &T::restore_graph; }) {
        made.restore = [](void* self, tk_context* context, const tk_record* inputs,
                          tk_record* predictions) {
          return fill<T>(self, context, predictions, [&](const T& it, Record& record) {
            it.restore_graph(Record::borrow(inputs), record);
          });
        };
      }
      return made;
    }();
    if (std::string_view(id) == TK_GRAPH_EXTENSION) return &table;
  }
  return nullptr;
}

template <class T>
const void* advice_extension(const char* id) {
  if constexpr (requires { &T::advise; }) {
    static const tk_advice table{
        sizeof(tk_advice), [](void* self, tk_context* context, const tk_record* const* samples,
                              size_t count, tk_node* warnings) {
          return guarded(context, [&] {
            NodeWriter(warnings).assign(shared<T>(self).advise(borrow_all(samples, count)));
          });
        }};
    if (std::string_view(id) == TK_ADVICE_EXTENSION) return &table;
  }
  return nullptr;
}

template <class T>
const void* codec_extension(const char* id) {
  const void* graph = graph_extension<T>(id);
  return graph != nullptr ? graph : advice_extension<T>(id);
}

template <class T>
const void* review_extension(const char* id) {
  static const tk_review table = [] {
    tk_review made{};
    made.struct_size = sizeof(made);
    if constexpr (requires { &T::score_sample; }) {
      made.score_sample = [](void* self, tk_context* context, const tk_record* tally,
                             tk_node* results) {
        return guarded(context, [&] {
          shared<T>(self).score_sample(Record::borrow(tally), NodeWriter(results));
        });
      };
    }
    if constexpr (requires { &T::review; }) {
      made.review = [](void* self, tk_context* context, const tk_record* const* tallies,
                       size_t count, tk_node* findings) {
        return guarded(context, [&] {
          shared<T>(self).review(borrow_all(tallies, count), NodeWriter(findings));
        });
      };
    }
    return made;
  }();
  return std::string_view(id) == TK_REVIEW_EXTENSION ? &table : nullptr;
}

template <class T>
const void* weights_extension(const char* id) {
  if constexpr (requires { &T::read_weights; }) {
    static const tk_weights table{
        sizeof(tk_weights),
        [](void* self, tk_context* context, const char* path, tk_record* tensors) {
          return fill<T>(self, context, tensors,
                         [&](const T& it, Record& record) { it.read_weights(path, record); });
        }};
    if (std::string_view(id) == TK_WEIGHTS_EXTENSION) return &table;
  }
  return nullptr;
}

template <class T>
const void* importer_extension(const char* id) {
  if constexpr (requires { &T::open_folder; }) {
    static const tk_folder table{
        sizeof(tk_folder), [](void* self, tk_context* context, const tk_node* documents,
                              tk_record* tensors, tk_node* checkpoint) {
          return fill<T>(self, context, tensors, [&](const T& it, Record& record) {
            it.open_folder({documents, ""}, record, NodeWriter(checkpoint));
          });
        }};
    if (std::string_view(id) == TK_FOLDER_EXTENSION) return &table;
  }
  return weights_extension<T>(id);
}

}  // namespace tk::detail
