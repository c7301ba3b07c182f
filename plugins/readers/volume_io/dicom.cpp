#include "dicom.hpp"

#include <map>

#include "dicom_header.hpp"
#include "itk_files.hpp"

namespace volume_io {
namespace {

using common::Matrix;
using common::Point;

/// How far a slice may lie from its place in an even series: along the normal as a share of the
/// step, and within its plane in pixels.
constexpr double kUnevenness = 0.1;
constexpr double kSideways = 0.5;
/// A whole series that leans by fewer pixels than this only has rounded positions.
constexpr double kLeastTilt = 0.05;

/// A file of one frame, or one of a file's frames.
struct Slice {
  const DicomHeader* header;
  int64_t index;
  double height = 0;  ///< Along the normal.

  const FrameHeader& frame() const { return header->frames[index]; }
  Point position() const { return frame().position.value_or(Point()); }
  std::array<Point, 3> axes() const { return frame().axes.value_or(kPlainAxes); }
  std::string name() const {
    const std::string file = header->file.filename().string();
    return header->frames.size() == 1 ? file : tk::concat("frame ", index + 1, " of ", file);
  }
};

std::vector<DicomHeader> only_series(const fs::path& path) {
  std::map<std::string, std::vector<DicomHeader>> by_series;
  const bool is_folder = fs::is_directory(path);
  for (const fs::path& file : is_folder ? common::files_in(path, "") : std::vector{path}) {
    tk::throw_if_cancelled();
    if (is_folder && !common::dicom::is_dicom(file)) continue;
    if (const std::optional<DicomHeader> header = read_dicom_header(file))
      by_series[header->series].push_back(*header);
  }
  if (by_series.empty()) throw tk::BadInput(path.string(), ": it holds no DICOM image");
  if (by_series.size() == 1) return by_series.begin()->second;
  std::string list;
  for (const auto& [id, files] : by_series) {
    list += tk::concat(list.empty() ? "" : "; ", "series ", files[0].series_number, ", ",
                       files[0].modality, ", ", files.size(), " files such as ",
                       files[0].file.filename().string());
  }
  throw tk::BadInput(path.string(), ": it mixes ", by_series.size(), " series (", list,
                     "); give each a folder of its own");
}

void require_alike(const fs::path& path, const Slice& slice, const Slice& first) {
  const auto is_parallel = [](const Point& a, const Point& b) {
    return std::ranges::equal(a, b, [](double x, double y) { return std::abs(x - y) < 1e-3; });
  };
  if (!std::ranges::equal(slice.axes(), first.axes(), is_parallel)) {
    throw tk::BadInput(path.string(), ": ", slice.name(), " is not parallel to ", first.name(),
                       "; if either is a localiser, remove it");
  }
  const auto spacing = [](const Slice& of) {
    return of.frame().spacing.value_or(std::array{1.0, 1.0});
  };
  const auto is_near = [](double a, double b) { return std::abs(a / b - 1) <= 1e-3; };
  if (slice.header->size != first.header->size ||
      !std::ranges::equal(spacing(slice), spacing(first), is_near)) {
    throw tk::BadInput(path.string(), ": the size or spacing of ", slice.name(), " is not that of ",
                       first.name());
  }
}

std::vector<Slice> sorted_slices(const fs::path& path, const std::vector<DicomHeader>& files) {
  std::vector<Slice> slices;
  for (const DicomHeader& header : files) {
    for (int64_t i = 0; i < std::ssize(header.frames); ++i) {
      Slice& slice = slices.emplace_back(Slice{&header, i});
      if (files.size() > 1 && (!slice.frame().position || !slice.frame().axes)) {
        throw tk::BadInput(header.file.string(),
                           ": it has no position or orientation, so it cannot be stacked");
      }
      require_alike(path, slice, slices[0]);
      slice.height = dot(slice.position(), slices[0].axes()[2]);
    }
  }
  std::ranges::stable_sort(slices, {}, &Slice::height);
  return slices;
}

void require_even_steps(const fs::path& path, const std::vector<Slice>& slices) {
  std::vector<double> gaps;
  for (size_t i = 1; i < slices.size(); ++i) {
    gaps.push_back(slices[i].height - slices[i - 1].height);
    if (gaps.back() > 1e-4) continue;
    throw tk::BadInput(path.string(), ": ", slices[i - 1].name(), " and ", slices[i].name(),
                       " lie at the same place; keep one copy, echo or time point");
  }
  std::vector<double> sorted = gaps;
  std::ranges::sort(sorted);
  for (size_t i = 0; i < gaps.size(); ++i) {
    const double usual = sorted[(sorted.size() - 1) / 2];
    const double steps = gaps[i] / usual;
    // Each of two neighbours may be off, the other way.
    if (std::abs(steps - 1) <= 2 * kUnevenness) continue;
    const bool missing = steps > 1 && std::abs(steps - std::round(steps)) <= kUnevenness;
    throw tk::BadInput(path.string(), ": ", slices[i].name(), " and ", slices[i + 1].name(),
                       " are ", gaps[i], " mm apart, and other slices ", usual, " mm",
                       missing
                           ? tk::concat("; slices missing between them: ", std::lround(steps) - 1)
                           : "; resample the series evenly");
  }
}

/// Steps that are each nearly even may still add up, and a slice may be shifted within its plane.
void require_in_place(const fs::path& path, const std::vector<Slice>& slices,
                      const Matrix& centers) {
  const Matrix to_voxels = centers.inverse();
  double worst = 1;
  size_t furthest = 0;
  for (size_t z = 0; z < slices.size(); ++z) {
    const Point at = to_voxels(slices[z].position());
    const double off = std::max(std::abs(at[2] - static_cast<double>(z)) / kUnevenness,
                                std::hypot(at[0], at[1]) / kSideways);
    if (off > worst) furthest = z;
    worst = std::max(worst, off);
  }
  if (worst <= 1) return;
  const Point place = centers({0, 0, static_cast<double>(furthest)});
  const Point found = slices[furthest].position();
  throw tk::BadInput(path.string(), ": ", slices[furthest].name(), " lies ",
                     std::hypot(found[0] - place[0], found[1] - place[1], found[2] - place[2]),
                     " mm from its place in an even series; resample the series evenly");
}

/// `spacing` stands in for what the headers do not give.
Matrix grid_of(const std::vector<Slice>& slices, Point spacing) {
  const Slice& first = slices[0];
  const auto steps = static_cast<double>(slices.size() - 1);
  if (const auto& own = first.frame().spacing) std::ranges::copy(*own, spacing.begin());
  if (steps > 0) spacing[2] = (slices.back().height - first.height) / steps;
  Matrix centers;
  for (size_t i = 0; i < 3; ++i) set_column(centers, i, first.axes()[i], spacing[i]);
  set_column(centers, 3, first.position());

  // From the positions, not the normal, so that a tilted gantry's slices stay where they are.
  const Point last = centers.inverse()(slices.back().position());
  if (steps == 0 || std::hypot(last[0], last[1]) < kLeastTilt) return centers;
  for (size_t i = 0; i < 3; ++i)
    centers.rows[i][2] = (slices.back().position()[i] - first.position()[i]) / steps;
  return centers;
}

/// Whether the pixels of a series' only file need neither sorting nor another rescaling.
bool is_ready(const std::vector<Slice>& slices, const DicomPixels& pixels) {
  return pixels.voxels.size(1) == std::ssize(slices) &&
         std::ranges::is_sorted(slices, {}, &Slice::index) &&
         std::ranges::all_of(slices, [&](const Slice& slice) {
           return slice.frame().rescale.value_or(pixels.rescale) == pixels.rescale;
         });
}

tk::Tensor stack(const std::vector<Slice>& slices, const std::vector<DicomHeader>& files,
                 const DicomPixels& first) {
  tk::Shape shape = first.voxels.shape();
  shape[1] = std::ssize(slices);
  const int64_t area = shape[2] * shape[3];
  const auto voxels = tk::Tensor::create<float>(shape);
  for (const DicomHeader& header : files) {
    tk::throw_if_cancelled();
    const DicomPixels pixels = &header == files.data() ? first : read_dicom_pixels(header.file);
    const int64_t frames = std::ssize(header.frames);
    if (pixels.voxels.shape() != tk::Shape{shape[0], frames, shape[2], shape[3]})
      throw tk::BadInput(header.file.string(), ": its pixels are not of the size that it states");
    const auto values = pixels.voxels.values<float>();
    for (int64_t z = 0; z < shape[1]; ++z) {
      if (slices[z].header != &header) continue;
      const Rescale wanted = slices[z].frame().rescale.value_or(pixels.rescale);
      const double slope = wanted.slope / pixels.rescale.slope;
      const Rescale change{slope, wanted.intercept - slope * pixels.rescale.intercept};
      for (int64_t channel = 0; channel < shape[0]; ++channel) {
        std::ranges::transform(values.subspan((channel * frames + slices[z].index) * area, area),
                               &voxels[(channel * shape[1] + z) * area], change);
      }
    }
  }
  return voxels.tensor();
}

}  // namespace

Series read_dicom(const fs::path& path) {
  const std::vector<DicomHeader> files = only_series(path);
  const std::vector<Slice> slices = sorted_slices(path, files);
  require_even_steps(path, slices);
  const auto [samples, rows, columns] = files[0].size;
  require_voxel_count(samples * rows * columns * static_cast<double>(slices.size()), path);

  const DicomPixels first = read_dicom_pixels(files[0].file);
  const Matrix centers = grid_of(slices, first.spacing);
  const Matrix to_world = world_from_centers(centers, path);
  require_in_place(path, slices, centers);
  return {{is_ready(slices, first) ? first.voxels : stack(slices, files, first), to_world},
          files[0].modality};
}

SourceSeries read_source_series(const fs::path& path) {
  const std::vector<DicomHeader> files = only_series(path);
  const std::vector<Slice> slices = sorted_slices(path, files);
  Matrix centers = grid_of(slices, {1, 1, 1});
  SourceSeries series{
      slices[0].header->file,
      {},
      {std::llround(files[0].size[2]), std::llround(files[0].size[1]), std::ssize(slices)}};
  for (const Slice& slice : slices) {
    const DicomHeader& header = *slice.header;
    if (header.sop_class.empty() || header.instance.empty() || !slice.frame().position ||
        !slice.frame().axes || !slice.frame().spacing) {
      throw tk::BadInput(header.file.string(),
                         ": it has no UID, position, orientation or spacing, ",
                         "so a DICOM result cannot refer to it");
    }
    set_column(centers, 3, slice.position());
    series.slices.push_back({header.sop_class, header.instance,
                             header.frames.size() > 1 ? slice.index + 1 : 0, centers});
  }
  return series;
}

}  // namespace volume_io
