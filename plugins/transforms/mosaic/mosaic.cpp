#include <opencv2/imgproc.hpp>

#include "common/boxes/cutting.hpp"
#include "common/images/letterbox.hpp"
#include "common/images/opencv.hpp"
#include "common/instances/object_masks.hpp"
#include "toolkit/sdk.hpp"

namespace {

/// Where an image goes along one axis of its tile.
struct Span {
  int64_t first, last;    ///< The image's pixels that show.
  int64_t before, count;  ///< The tile's pixels before them, and those that they become.

  /// An image of `size` pixels is scaled to `scaled`, and put somewhere in `room` or over it.
  Span(int64_t size, double scaled, int64_t room, tk::Random& random)
      : count(std::clamp<int64_t>(std::llround(scaled), 1, room)) {
    const int64_t shown =
        std::clamp<int64_t>(std::llround(static_cast<double>(size * count) / scaled), 1, size);
    first = random.below(size - shown + 1);
    last = first + shown;
    before = random.below(room - count + 1);
  }

  double scale() const { return static_cast<double>(count) / static_cast<double>(last - first); }
  double shift(int64_t origin) const {
    return static_cast<double>(origin + before) - scale() * static_cast<double>(first);
  }
};

struct Tile {
  int64_t left, top;
  tk::Size size;
};

tk::Tensor fill_tile(const tk::Field& field, const Span& x, const Span& y, tk::Size tile) {
  tk::Tensor part = field.tensor.slice(1, y.first, y.last).slice(2, x.first, x.last);
  if (field.role == TK_ROLE_IMAGE) part = draft(part, {2 * y.count, 2 * x.count});
  const int blending = part.size(2) > x.count ? cv::INTER_AREA : cv::INTER_LINEAR;
  const int method = tk::holds_classes(field) ? cv::INTER_NEAREST_EXACT : blending;
  part = common::map_planes(part, {y.count, x.count}, [&](const cv::Mat& from, cv::Mat& to) {
    cv::resize(from, to, to.size(), 0, 0, method);
  });
  return pad(
      part, {x.before, tile.width - x.before - x.count, y.before, tile.height - y.before - y.count},
      common::blank_of(field));
}

tk::Tensor joined_masks(const std::vector<tk::Record>& tiles) {
  std::vector<tk::ObjectMask> masks;
  for (const tk::Record& tile : tiles)
    std::ranges::move(common::masks_of(tile, tile["boxes"].size(0)), std::back_inserter(masks));
  return tk::to_tensor(masks);
}

/// The tiles are top left, top right, bottom left and bottom right.
tk::Record joined(const std::vector<tk::Record>& tiles) {
  tk::Record whole = tiles[0];
  whole.erase("to_source");
  for (tk::Field& field : whole.fields()) {
    if (field.role == TK_ROLE_PLAIN) continue;
    if (field.role == TK_ROLE_OBJECT_MASKS) {
      whole.set(field.name, joined_masks(tiles), field.role, field.batching);
      continue;
    }
    std::vector<tk::Tensor> parts;
    parts.reserve(tiles.size());
    for (const tk::Record& tile : tiles) parts.push_back(tile[field.name]);
    field.tensor =
        tk::is_dense(field)
            ? tk::cat({tk::cat({parts[0], parts[1]}, 2), tk::cat({parts[2], parts[3]}, 2)}, 1)
            : cat(parts, 0);
    whole.set(field);
  }
  return whole;
}

class Mosaic {
 public:
  explicit Mosaic(const tk::Setup& setup)
      : chance_(setup.options["chance"].as<double>()),
        zoom_(setup.options["zoom"].list<double>()),
        letterbox_(setup.options["letterbox"].as<bool>()) {
    if (zoom_.empty() || zoom_.size() > 2 || zoom_.front() > zoom_.back())
      throw tk::BadInput("zoom must be the least and the greatest scale");
    // A network that predicts at any size has none, and its recipe's training is then not run.
    if (setup.description["input_size"])
      frame_ = tk::parse_size(setup.description["input_size"], "input_size");
    common::disable_opencv_threads();
  }

  void apply(const tk::Record& sample, const tk::Sink& emit) const {
    if (frame_.width < 2 || frame_.height < 2) throw tk::BadInput("it needs an input_size");
    tk::Random random;
    if (!random.chance(chance_)) return emit(placed(sample, {0, 0, frame_}, random));
    const auto middle = [&](int64_t side) {
      return std::max<int64_t>(side / 4 + random.below(side / 2), 1);
    };
    const int64_t x = middle(frame_.width);
    const int64_t y = middle(frame_.height);
    const int64_t own = random.below(4);
    std::vector<tk::Record> tiles;
    for (const Tile& tile :
         {Tile{0, 0, {y, x}}, Tile{x, 0, {y, frame_.width - x}}, Tile{0, y, {frame_.height - y, x}},
          Tile{x, y, {frame_.height - y, frame_.width - x}}})
      tiles.push_back(placed(std::ssize(tiles) == own ? sample : tk::draw_sample(), tile, random));
    tk::Record whole = joined(tiles);
    for (const char* key : {"name", "path"}) whole.set_text(key, sample.text(key));
    emit(whole);
  }

 private:
  /// Its dense fields are the tile's, and its boxes are in the coordinates of the whole frame.
  tk::Record placed(tk::Record sample, const Tile& tile, tk::Random& random) const {
    const tk::Size size = tk::image_size(sample);
    const tk::Size full = letterbox_ ? common::fitted_into(size, frame_) : frame_;
    const double zoom = std::exp(random.uniform(std::log(zoom_.front()), std::log(zoom_.back())));
    const Span x(size.width, zoom * static_cast<double>(full.width), tile.size.width, random);
    const Span y(size.height, zoom * static_cast<double>(full.height), tile.size.height, random);
    for (tk::Field& field : sample.fields()) {
      if (field.role == TK_ROLE_KEYPOINTS)
        throw tk::BadInput("it cannot cut the keypoints '", field.name, "'");
      if (!tk::is_dense(field)) continue;
      field.tensor = fill_tile(field, x, y, tile.size);
      sample.set(field);
    }
    tk::move_geometry(sample, {x.scale(), y.scale(), x.shift(tile.left), y.shift(tile.top)});
    const auto left = static_cast<double>(tile.left + x.before);
    const auto top = static_cast<double>(tile.top + y.before);
    common::cut_objects(sample, {left, top, left + static_cast<double>(x.count),
                                 top + static_cast<double>(y.count)});
    return sample;
  }

  tk::Size frame_;
  double chance_;
  std::vector<double> zoom_;
  bool letterbox_;
};

}  // namespace

TK_PLUGIN(tk::transform<Mosaic>("mosaic"))
