// C++20 over toolkit/embed.h, whose comments are the contract.
#pragma once

#include <algorithm>
#include <concepts>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "toolkit/embed.h"
#include "toolkit/sdk/element.hpp"
#include "toolkit/sdk/error.hpp"

namespace tk {

/// A view of pixels or voxels, which must outlive it.
struct Input {
  const void* data = nullptr;
  tk_dtype dtype = TK_UINT8;
  std::vector<int64_t> shape;
  std::vector<int64_t> strides{};
  std::vector<double> to_world{};
  std::optional<std::vector<float>> boxes{};

  /// Rows of interleaved pixels, each of `row_bytes` if they are padded. It is negative if the
  /// rows are stored from the bottom up. Throws if they would overlap.
  static Input rgb(const void* pixels, int64_t width, int64_t height, int64_t row_bytes = 0) {
    if (row_bytes != 0 && row_bytes < 3 * width && row_bytes > -3 * width) {
      throw BadInput("row_bytes is ", row_bytes, ", but a row of ", width, " pixels takes ",
                     3 * width, "; give it in bytes, or 0 for rows without padding");
    }
    return {pixels, TK_UINT8, {3, height, width}, {1, row_bytes != 0 ? row_bytes : 3 * width, 3}};
  }
  /// The same in OpenCV's order of channels.
  static Input bgr(const void* pixels, int64_t width, int64_t height, int64_t row_bytes = 0) {
    Input input = rgb(static_cast<const uint8_t*>(pixels) + 2, width, height, row_bytes);
    input.strides[0] = -1;
    return input;
  }
  /// `shape` is channels, z, y, x.
  template <Element T>
  static Input volume(const T* voxels, std::vector<int64_t> shape,
                      std::vector<double> to_world = {}) {
    return {voxels, dtype_of<T>(), std::move(shape), {}, std::move(to_world)};
  }
};

/// Named arrays. What it gives is valid while it, or a copy of it, lives.
class Prediction {
 public:
  explicit Prediction(tk_prediction* owned) : handle_(owned, tk_prediction_free) {
    tk_array array{};
    array.struct_size = sizeof(array);
    while (tk_prediction_at(owned, arrays_.size(), &array)) arrays_.push_back(array);
  }

  const std::vector<tk_array>& arrays() const& { return arrays_; }
  bool has(const std::string& name) const { return find(name) != arrays_.end(); }

  /// Both throw if there is no such field, and `values` also if it is not of the type `T`.
  std::span<const int64_t> shape(const std::string& name) const& {
    return {at(name).shape, at(name).rank};
  }
  template <Element T>
  std::span<const T> values(const std::string& name) const& {
    if (at(name).dtype != dtype_of<T>())
      throw BadInput("'", name, "' has the tk_dtype ", at(name).dtype, ", not ", dtype_of<T>());
    size_t count = 1;
    for (const int64_t size : shape(name)) count *= static_cast<size_t>(size);
    return {static_cast<const T*>(at(name).data), count};
  }

  // What a temporary gave would be gone with it. Keep the prediction in a variable.
  void arrays() const&& = delete;
  void shape(const std::string& name) const&& = delete;
  template <Element T>
  void values(const std::string& name) const&& = delete;

 private:
  std::vector<tk_array>::const_iterator find(const std::string& name) const {
    return std::ranges::find_if(arrays_, [&](const tk_array& array) { return array.name == name; });
  }
  const tk_array& at(const std::string& name) const {
    if (has(name)) return *find(name);
    std::string present;
    for (const tk_array& array : arrays_)
      present += concat(present.empty() ? "" : ", ", array.name);
    throw BadInput("the prediction has no '", name, "', only [", present, "]");
  }

  std::shared_ptr<tk_prediction> handle_;
  std::vector<tk_array> arrays_;
};

struct NetworkOptions {
  std::string checkpoint{};
  std::string plugin{};
  std::vector<std::string> settings{};
  std::vector<std::string> plugin_path{};
  std::function<void(tk_severity, const std::string&)>
      log{};           ///< It must not throw, or use a Network.
  int64_t tile = 0;    ///< Unless 0, objects are also sought in tiles of this side.
  bool track = false;  ///< The inputs are a video's frames, in order, and objects get "track_ids".
  std::string
      precision{};       ///< "fp32", "bf16", "fp16" or "int8". By default the device's usual one.
  std::string device{};  ///< "cpu", "cuda" or "cuda:N". By default a GPU if there is one.
};

/// Failures are thrown as tk::Error. Any number of threads may predict at once.
class Network {
 public:
  /// A template, so that `{.plugin = "name"}` is not taken for a string.
  template <std::convertible_to<std::string> Path>
  explicit Network(const Path& checkpoint) : Network(NetworkOptions{checkpoint}) {}
  explicit Network(NetworkOptions options)
      : options_(std::make_unique<NetworkOptions>(std::move(options))) {
    if (options_->tile != 0)
      options_->settings.push_back(concat("filters.merge_tiles.tile_size=", options_->tile));
    if (options_->track) options_->settings.emplace_back("filters.byte_track.use=byte_track");
    const std::vector<const char*> settings = null_terminated(options_->settings);
    const std::vector<const char*> folders = null_terminated(options_->plugin_path);
    tk_network_options plain{};
    plain.struct_size = sizeof(plain);
    plain.checkpoint = options_->checkpoint.c_str();
    plain.plugin = options_->plugin.c_str();
    plain.settings = settings.data();
    plain.plugin_path = folders.data();
    plain.log = [](void* data, tk_severity severity, const char* message) {
      if (const auto& log = static_cast<NetworkOptions*>(data)->log) log(severity, message);
    };
    plain.log_data = options_.get();
    plain.precision = options_->precision.c_str();
    plain.device = options_->device.c_str();
    tk_network* network = nullptr;
    require_ok(tk_network_open(&plain, &network));
    handle_.reset(network);
  }

  std::vector<std::string> classes() const {
    std::vector<std::string> names;
    while (const char* name = tk_network_class(handle_.get(), names.size()))
      names.emplace_back(name);
    return names;
  }
  std::string description() const { return tk_network_description(handle_.get()); }

  Prediction predict(const Input& input) const {
    const tk_input plain = plain_input(input);
    tk_prediction* prediction = nullptr;
    require_ok(tk_network_predict(handle_.get(), &plain, &prediction));
    return Prediction(prediction);
  }

  /// One prediction for each input, in their order.
  std::vector<Prediction> predict_batch(std::span<const Input> inputs) const {
    std::vector<tk_input> plain(inputs.size());
    std::vector<const tk_input*> pointers(inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      plain[i] = plain_input(inputs[i]);
      pointers[i] = &plain[i];
    }
    std::vector<tk_prediction*> owned(inputs.size());
    require_ok(
        tk_network_predict_batch(handle_.get(), pointers.data(), pointers.size(), owned.data()));
    return {owned.begin(), owned.end()};
  }

 private:
  static tk_input plain_input(const Input& input) {
    if (!input.strides.empty() && input.strides.size() != input.shape.size())
      throw BadInput("the input needs a stride for each axis, or none");
    if (!input.to_world.empty() && input.to_world.size() != 16)
      throw BadInput("the input's to_world needs 16 numbers, or none");
    tk_input plain{};
    plain.struct_size = sizeof(plain);
    plain.data = input.data;
    plain.shape = input.shape.data();
    plain.strides = input.strides.empty() ? nullptr : input.strides.data();
    plain.rank = input.shape.size();
    plain.to_world = input.to_world.empty() ? nullptr : input.to_world.data();
    // An empty vector's data is null, which would mean no boxes were given.
    static constexpr float kNobody = 0;
    if (input.boxes) {
      if (input.boxes->size() % 4 != 0) throw BadInput("the input's boxes need 4 numbers each");
      plain.boxes = input.boxes->empty() ? &kNobody : input.boxes->data();
      plain.box_count = input.boxes->size() / 4;
    }
    plain.dtype = input.dtype;
    return plain;
  }
  static void require_ok(tk_status status) {
    if (status != TK_OK) throw Error(status, tk_last_error());
  }
  static std::vector<const char*> null_terminated(const std::vector<std::string>& strings) {
    std::vector<const char*> list(strings.size() + 1);
    for (size_t i = 0; i < strings.size(); ++i) list[i] = strings[i].c_str();
    return list;
  }

  std::unique_ptr<NetworkOptions> options_;
  std::unique_ptr<tk_network, void (*)(tk_network*)> handle_{nullptr, tk_network_close};
};

}  // namespace tk
