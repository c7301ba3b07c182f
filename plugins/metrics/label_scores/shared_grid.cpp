#include "shared_grid.hpp"

#include "common/volumes/vectors.hpp"
#include "toolkit/sdk/ops.hpp"

namespace label_scores {
namespace {

using common::Matrix;
using common::Point;
using common::dicom::Grid;

/// How many levels below a folder a series is looked for.
constexpr int kSeriesDepth = 2;

/// A volume, or a label object.
struct LabelFile {
  fs::path path;
  tk::Record volume;
  std::optional<common::dicom::LabelObject> object;

  explicit LabelFile(const fs::path& file) : path(file) {
    if (common::dicom::is_dicom_file(file)) {
      object = common::dicom::read_label_object(file);
    } else {
      volume.read(file);
    }
  }

  bool is_whole_volume() const { return !object && volume.text("segments").empty(); }

  Grid grid() const {
    if (const std::optional<Matrix> to_world = common::world_of(volume))
      return {*to_world, common::extent_of(volume["image"])};
    throw tk::BadInput(path.string(), ": it does not say where it lies, so it cannot be compared ",
                       "with structures in millimetres");
  }

  /// Points in the patient's space, between which all that it labels lies.
  std::vector<Point> reach() const {
    if (!object) {
      const auto [to_world, extent] = grid();
      const auto [x, y, z] = common::to_point(extent);
      return {to_world({0.5, 0.5, 0.5}), to_world({x - 0.5, y - 0.5, z - 0.5})};
    }
    std::vector<Point> points;
    for (const common::dicom::Structure& structure : object->structures) {
      for (const auto& contour : structure.contours)
        points.insert(points.end(), contour.begin(), contour.end());
      for (const auto& [centers, runs] : structure.frames) {
        for (const auto& [y, first, last] : runs) {
          for (const int32_t x : {first, last})
            points.push_back(centers({static_cast<double>(x), static_cast<double>(y), 0}));
        }
      }
    }
    return points;
  }

  /// One voxel of the grid on which its frames lie, if it has any.
  std::optional<Grid> own_voxel() const {
    if (!object) return std::nullopt;
    for (const common::dicom::Structure& structure : object->structures) {
      if (!structure.frames.empty())
        return Grid{structure.frames[0].centers * Matrix::translation({-0.5, -0.5, -0.5}),
                    {1, 1, 1}};
    }
    return std::nullopt;
  }
};

Grid grown(const Grid& grid, const LabelFile& truth, const LabelFile& prediction) {
  const Matrix to_voxels = grid.to_world.inverse();
  Point low{};
  Point high = common::to_point(grid.extent);
  for (const LabelFile* file : {&truth, &prediction}) {
    for (const Point& point : file->reach()) {
      const Point at = to_voxels(point);
      for (size_t i = 0; i < 3; ++i) {
        low[i] = std::min(low[i], std::floor(at[i]));
        high[i] = std::max(high[i], std::floor(at[i]) + 1);
      }
    }
  }
  const Point size{high[0] - low[0], high[1] - low[1], high[2] - low[2]};
  if (!(size[0] * size[1] * size[2] <= 0x1p31)) {
    throw tk::BadInput(prediction.path.string(), ": it lies far from ", truth.path.string(),
                       "; is it of another scan?");
  }
  return {grid.to_world * Matrix::translation(low),
          {std::llround(size[0]), std::llround(size[1]), std::llround(size[2])}};
}

/// A record that stands for the grid, as a scan's would.
tk::Record record_on(const Grid& grid, const fs::path& path) {
  tk::Record record;
  record.set(
      "image",
      tk::Tensor::create<uint8_t>({1, grid.extent[2], grid.extent[1], grid.extent[0]}).tensor());
  record.set("to_world", grid.to_world.tensor());
  record.set_text("path", path);
  return record;
}

common::dicom::Reference references_of(const LabelFile& file) {
  return common::dicom::contents_of(file.path).label_objects.at(0);
}

/// The nearest first: its own folder, the one above, and the images/ that goes with a labels/.
std::vector<fs::path> folders_around(const fs::path& file) {
  const fs::path own = fs::absolute(file).lexically_normal().parent_path();
  std::vector folders{own, own.parent_path()};
  std::erase(folders, own.root_path());  // Below that lie /proc and every mounted disk.
  for (const fs::path& labels : {own.parent_path(), own.parent_path().parent_path()}) {
    const std::string name = common::lowercase(labels.filename());
    const std::optional<fs::path> images = common::child_folder(labels.parent_path(), "image");
    if (images && (name.starts_with("label") || name.starts_with("mask")))
      folders.push_back(*images);
  }
  return folders;
}

void set_mask(const LabelFile& file, const common::Labels& labels, common::Labels::Unknown unknown,
              const tk::Record& scan, tk::Record& record) {
  if (!file.object) {
    const bool is_grid = &scan == &file.volume;
    record.set(
        "mask",
        mask_by_names(labels, file.volume,
                      is_grid ? scan["image"] : common::on_grid_of(scan, file.volume), unknown));
    return;
  }
  const auto warn = [](const fs::path& path, const std::string& message) {
    tk::log(TK_WARNING, path.string() + ": " + message);
  };
  const Grid grid{Matrix::from(scan["to_world"]), common::extent_of(scan["image"])};
  const auto [mask, annotated] = mask_of({*file.object}, labels, grid, warn);
  record.set("mask", mask);
  record.set("annotated", tk::Tensor::from(annotated));
  if (unknown == common::Labels::Unknown::kRefuse && std::ranges::count(annotated, 1) == 0)
    warn(file.path, "it is not scored, since none of its structures (" +
                        common::dicom::structure_names({*file.object}) + ") is a class");
}

}  // namespace

std::optional<fs::path> SharedGrid::series_beside(const common::dicom::Reference& label_object) {
  for (const fs::path& folder : folders_around(label_object.path)) {
    const auto [known, is_new] = series_by_folder_.try_emplace(folder);
    if (is_new) known->second = common::dicom::contents_of(folder, kSeriesDepth).series;
    const auto is_its_own = [&](const common::dicom::Reference& series) {
      return may_be_of(label_object, series);
    };
    if (std::ranges::none_of(known->second, is_its_own)) continue;
    common::dicom::Reference placed = label_object;
    placed.path = fs::absolute(placed.path).lexically_normal();
    return series_of(placed, known->second).path;
  }
  return std::nullopt;
}

void SharedGrid::read(const common::ScoredPair& files, const SharedClasses& classes,
                      tk::Record& truth, tk::Record& prediction) {
  const LabelFile own(files.truth);
  const LabelFile found(files.prediction);
  const auto compare_on = [&](const tk::Record& scan) {
    if (scan.has("to_world")) truth.set("to_world", scan["to_world"]);
    set_mask(own, classes.truth, common::Labels::Unknown::kRefuse, scan, truth);
    set_mask(found, classes.predicted, common::Labels::Unknown::kBackground, scan, prediction);
  };
  if (!own.object || !found.object) {
    const LabelFile& volume =
        own.object || (!own.is_whole_volume() && found.is_whole_volume()) ? found : own;
    if (own.object || found.object) volume.grid();  // It throws for a volume without a place.
    compare_on(volume.is_whole_volume() ? volume.volume
                                        : record_on(grown(volume.grid(), own, found), volume.path));
    return;
  }
  const std::array references{references_of(own), references_of(found)};
  if (!may_share_space(references[0], references[1])) {
    throw tk::BadInput(found.path.string(), ": it is in another frame of reference than ",
                       own.path.string(), "; is it of another scan?");
  }
  for (const common::dicom::Reference& reference : references) {
    if (const std::optional<fs::path> series = series_beside(reference)) {
      tk::Record scan;
      scan.read(*series);
      compare_on(scan);
      return;
    }
  }
  for (const LabelFile* file : {&own, &found}) {
    if (const std::optional<Grid> voxel = file->own_voxel()) {
      compare_on(record_on(grown(*voxel, own, found), file->path));
      return;
    }
  }
  throw tk::BadInput(own.path.string(),
                     ": contours have no voxels of their own, and the series that ",
                     "they were drawn on is not beside it; put that in its folder");
}

}  // namespace label_scores
