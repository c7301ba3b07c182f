// Registers classes as components:
//     TK_PLUGIN(tk::model<Network>("my_model"), tk::loss<Loss>("my_loss"))
// A class is constructed from a `const tk::Setup&`, or by default, and has the methods listed at
// its kind. Const methods run on several threads at once.
#pragma once

#include <concepts>
#include <string>
#include <utility>
#include <vector>

#include "toolkit/sdk/extensions.hpp"

namespace tk {

/// Valid only during construction.
struct Setup {
  Node options;
  Node description;
  NodeWriter describe;  ///< The same tree, for a dataset or a model to add to.
  std::string path;
};

/// What a reader is to decode: the file `path`, or `bytes` if their data is not null.
struct Source {
  std::string path;
  std::span<const unsigned char> bytes;
};

namespace detail {

template <class T>
tk_component component(const char* kind, const char* name, const void* functions,
                       const void* (*extension)(const char*) = nullptr) {
  return {.struct_size = sizeof(tk_component),
          .kind = kind,
          .name = name,
          .functions = functions,
          .create =
              [](tk_context* context, const tk_setup* setup, void** self) {
                return guarded(context, [&] {
                  if constexpr (std::constructible_from<T, const Setup&>) {
                    *self = new T(Setup{{setup->options, "options"},
                                        {setup->description, "description"},
                                        NodeWriter(setup->description),
                                        setup->path});
                  } else {
                    *self = new T();
                  }
                });
              },
          .destroy = [](void* self) { delete static_cast<T*>(self); },
          .extension = extension};
}

class Plugin {
 public:
  explicit Plugin(std::vector<tk_component> components) : components_(std::move(components)) {
    for (const tk_component& component : components_) pointers_.push_back(&component);
    pointers_.push_back(nullptr);
    plugin_ = {sizeof(tk_plugin), TK_ABI_MAJOR, TK_ABI_MINOR, pointers_.data()};
  }
  Plugin(const Plugin&) = delete;
  Plugin& operator=(const Plugin&) = delete;

  const tk_plugin* get() const { return &plugin_; }

 private:
  std::vector<tk_component> components_;
  std::vector<const tk_component*> pointers_;
  tk_plugin plugin_{};
};

inline Source source_of(const tk_source& source) {
  return {source.path, {static_cast<const unsigned char*>(source.bytes), source.byte_count}};
}

template <class T>
const void* regions_extension(const char* id) {
  if constexpr (requires { &T::read_region; }) {
    static const tk_regions table{
        sizeof(tk_regions),
        [](void* self, tk_context* context, const tk_source* source, tk_region* whole) {
          return guarded(context, [&] { shared<T>(self).measure(source_of(*source), *whole); });
        },
        [](void* self, tk_context* context, const tk_source* source, const tk_region* region,
           tk_record* image) {
          return fill<T>(self, context, image, [&](const T& it, Record& record) {
            record.set("image", it.read_region(source_of(*source), *region));
          });
        }};
    if (std::string_view(id) == TK_REGIONS_EXTENSION) return &table;
  }
  return nullptr;
}

}  // namespace detail

/// void read(const Source&, const Sink& emit) const;
/// void measure(const Source&, tk_region& whole) const;                optional: abi/regions.h
/// Tensor read_region(const Source&, const tk_region&) const;          likewise
template <class T>
tk_component reader(const char* name) {
  static const tk_reader functions{
      sizeof(tk_reader),
      [](void* self, tk_context* context, const tk_source* source, tk_sink* sink) {
        return detail::guarded(
            context, [&] { detail::shared<T>(self).read(detail::source_of(*source), Sink(sink)); });
      }};
  return detail::component<T>("reader", name, &functions, detail::regions_extension<T>);
}

/// void get(const std::string& split, int64_t index, Record& sample) const;
/// std::string name(const std::string& split, int64_t index) const;    optional
/// static bool recognize(const std::string& path);                     optional
template <class T>
tk_component dataset(const char* name) {
  static const tk_dataset functions = [] {
    tk_dataset table{};
    table.struct_size = sizeof(table);
    table.get = [](void* self, tk_context* context, const char* split, int64_t index,
                   tk_record* sample) {
      return detail::fill<T>(self, context, sample,
                             [&](const T& it, Record& record) { it.get(split, index, record); });
    };
    if constexpr (requires { &T::name; }) {
      table.name = [](void* self, tk_context* context, const char* split, int64_t index,
                      tk_node* result) {
        return detail::guarded(context, [&] {
          NodeWriter(result).assign(detail::shared<T>(self).name(split, index));
        });
      };
    }
    if constexpr (requires { &T::recognize; }) {
      table.recognize = [](tk_context* context, const char* path, bool* recognized) {
        return detail::guarded(context, [&] { *recognized = T::recognize(path); });
      };
    }
    return table;
  }();
  return detail::component<T>("dataset", name, &functions);
}

/// void apply(Record sample, const Sink& emit) const;
/// void apply_graph(const Record& inputs, Record& outputs) const;      optional: abi/graph.h
/// void restore_graph(const Record& inputs, Record& predictions) const;    likewise
template <class T>
tk_component transform(const char* name) {
  static const tk_transform functions{
      sizeof(tk_transform),
      [](void* self, tk_context* context, const tk_record* sample, tk_sink* sink) {
        return detail::guarded(context, [&] {
          const Record original = Record::borrow(sample);
          detail::shared<T>(self).apply(Record(original), Sink(sink));
        });
      }};
  return detail::component<T>("transform", name, &functions, detail::graph_extension<T>);
}

/// void encode(Record& sample) const;
/// void decode(const Record& sample, const Record& outputs, Record& prediction) const;
/// void refine(Record& prediction) const;                              optional
/// void apply_graph(const Record& outputs, Record& predictions) const;    optional: abi/graph.h
/// std::vector<std::string> advise(const std::vector<Record>&) const;     optional: abi/advice.h
template <class T>
tk_component codec(const char* name) {
  static const tk_codec functions{
      sizeof(tk_codec),
      [](void* self, tk_context* context, tk_record* sample) {
        return detail::fill<T>(self, context, sample,
                               [&](const T& it, Record& record) { it.encode(record); });
      },
      [](void* self, tk_context* context, const tk_record* sample, const tk_record* outputs,
         tk_record* prediction) {
        return detail::fill<T>(self, context, prediction, [&](const T& it, Record& record) {
          it.decode(Record::borrow(sample), Record::borrow(outputs), record);
        });
      },
      [](void* self, tk_context* context, tk_record* prediction) {
        return detail::fill<T>(self, context, prediction,
                               []([[maybe_unused]] const T& it, [[maybe_unused]] Record& record) {
                                 if constexpr (requires { &T::refine; }) it.refine(record);
                               });
      }};
  return detail::component<T>("codec", name, &functions, detail::codec_extension<T>);
}

/// void forward(const Record& batch, Record& outputs) const;
/// const std::vector<Stage>& stages() const;                           either, or both
/// void prepare_batch(const Record& batch, bool few_shapes,
///                    Record& fields) const;                           optional: abi/prepare.h
template <class T>
tk_component model(const char* name) {
  static const tk_model functions = [] {
    tk_model table{sizeof(tk_model), nullptr};
    if constexpr (requires { &T::forward; } || !requires { &T::stages; }) {
      table.forward = [](void* self, tk_context* context, const tk_record* batch,
                         tk_record* outputs) {
        return detail::fill<T>(self, context, outputs, [&](const T& it, Record& record) {
          it.forward(Record::borrow(batch), record);
        });
      };
    }
    return table;
  }();
  return detail::component<T>("model", name, &functions, detail::model_extension<T>);
}

/// void sum(const Record& outputs, const Record& batch, Record& sums) const;
/// void count(const Record& batch, Record& counts) const;              optional
/// void measure(const Record& outputs, const Record& batch, Record& measures) const;    optional
template <class T>
tk_component loss(const char* name) {
  static const tk_loss functions = [] {
    tk_loss table{};
    table.struct_size = sizeof(table);
    table.sum = [](void* self, tk_context* context, const tk_record* outputs,
                   const tk_record* batch, tk_record* sums) {
      return detail::fill<T>(self, context, sums, [&](const T& it, Record& record) {
        it.sum(Record::borrow(outputs), Record::borrow(batch), record);
      });
    };
    if constexpr (requires { &T::measure; }) {
      table.measure = [](void* self, tk_context* context, const tk_record* outputs,
                         const tk_record* batch, tk_record* measures) {
        return detail::fill<T>(self, context, measures, [&](const T& it, Record& record) {
          it.measure(Record::borrow(outputs), Record::borrow(batch), record);
        });
      };
    }
    if constexpr (requires { &T::count; }) {
      table.count = [](void* self, tk_context* context, const tk_record* batch, tk_record* counts) {
        return detail::fill<T>(self, context, counts, [&](const T& it, Record& record) {
          it.count(Record::borrow(batch), record);
        });
      };
    }
    return table;
  }();
  return detail::component<T>("loss", name, &functions);
}

/// void apply(const Record& source, Record& prediction);
template <class T>
tk_component filter(const char* name) {
  static const tk_filter functions{
      sizeof(tk_filter),
      [](void* self, tk_context* context, const tk_record* source, tk_record* prediction) {
        return detail::guarded(context, [&] {
          Record changed = Record::borrow(prediction);
          static_cast<T*>(self)->apply(Record::borrow(source), changed);
        });
      }};
  return detail::component<T>("filter", name, &functions);
}

/// void tally(const Record& truth, const Record& prediction, Record& tally) const;
/// void summarize(const std::vector<Record>& tallies, const NodeWriter& results) const;
/// void score_files(const std::string& truth, const std::string& predictions,
///                  const NodeWriter& results) const;                  optional
/// void score_sample(const Record& tally, const NodeWriter& results) const;  optional: abi/review.h
/// void review(const std::vector<Record>& tallies, const NodeWriter& findings) const;    likewise
template <class T>
tk_component metric(const char* name) {
  static const tk_metric functions = [] {
    tk_metric table{};
    table.struct_size = sizeof(table);
    table.tally = [](void* self, tk_context* context, const tk_record* truth,
                     const tk_record* prediction, tk_record* tally) {
      return detail::fill<T>(self, context, tally, [&](const T& it, Record& record) {
        it.tally(Record::borrow(truth), Record::borrow(prediction), record);
      });
    };
    table.summarize = [](void* self, tk_context* context, const tk_record* const* tallies,
                         size_t count, tk_node* results) {
      return detail::guarded(context, [&] {
        detail::shared<T>(self).summarize(detail::borrow_all(tallies, count), NodeWriter(results));
      });
    };
    if constexpr (requires { &T::score_files; }) {
      table.score_files = [](void* self, tk_context* context, const char* truth,
                             const char* predictions, tk_node* results) {
        return detail::guarded(context, [&] {
          detail::shared<T>(self).score_files(truth, predictions, NodeWriter(results));
        });
      };
    }
    return table;
  }();
  return detail::component<T>("metric", name, &functions, detail::review_extension<T>);
}

/// void write(const Record& source, const Record& prediction);
/// void finish();                                                      optional
template <class T>
tk_component writer(const char* name) {
  static const tk_writer functions{
      sizeof(tk_writer),
      [](void* self, tk_context* context, const tk_record* source, const tk_record* prediction) {
        return detail::guarded(context, [&] {
          static_cast<T*>(self)->write(Record::borrow(source), Record::borrow(prediction));
        });
      },
      []([[maybe_unused]] void* self, tk_context* context) {
        return detail::guarded(context, [&] {
          if constexpr (requires { &T::finish; }) static_cast<T*>(self)->finish();
        });
      }};
  return detail::component<T>("writer", name, &functions);
}

/// void convert(const Node& document, const NodeWriter& recipe) const;
/// void read_weights(const std::string& path, Record& tensors) const;    optional: abi/weights.h
/// void open_folder(const Node& documents, Record& tensors,
///                  const NodeWriter& checkpoint) const;               optional: abi/folder.h
template <class T>
tk_component importer(const char* name) {
  static const tk_importer functions{
      sizeof(tk_importer),
      [](void* self, tk_context* context, const tk_node* document, tk_node* recipe) {
        return detail::guarded(
            context, [&] { detail::shared<T>(self).convert({document, ""}, NodeWriter(recipe)); });
      }};
  return detail::component<T>("importer", name, &functions, detail::importer_extension<T>);
}

/// void plan(const Node& situation, const std::vector<Record>& samples,
///           const NodeWriter& plan) const;
template <class T>
tk_component planner(const char* name) {
  static const tk_planner functions{
      sizeof(tk_planner), [](void* self, tk_context* context, const tk_node* situation,
                             const tk_record* const* samples, size_t count, tk_node* plan) {
        return detail::guarded(context, [&] {
          detail::shared<T>(self).plan({situation, "situation"}, detail::borrow_all(samples, count),
                                       NodeWriter(plan));
        });
      }};
  return detail::component<T>("planner", name, &functions);
}

}  // namespace tk

#define TK_PLUGIN(...)                                               \
  extern "C" const tk_plugin* tk_plugin_entry(const tk_host* host) { \
    ::tk::detail::host = host;                                       \
    static const ::tk::detail::Plugin plugin({__VA_ARGS__});         \
    return plugin.get();                                             \
  }
