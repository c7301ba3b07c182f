#include "dicom.hpp"

#include <cmath>
#include <fstream>
#include <map>

#include <gdcmReader.h>
#include <gdcmStringFilter.h>

#include "toolkit/sdk/ops.hpp"

namespace volume_io {
namespace {

/// How far a slice may lie from its place in an even series, as a share of the step.
constexpr double kUnevenness = 0.1;

struct Slice {
  fs::path file;
  std::string series;
  std::string series_number;
  std::string modality;
  std::vector<double> position;
  std::vector<double> orientation;
  double height = 0;  ///< Along the normal.

  std::string name() const { return file.filename().string(); }
};

std::vector<double> numbers_in(const std::string& text) {
  std::vector<double> numbers;
  std::istringstream parts(text);
  for (std::string part; std::getline(parts, part, '\\');) {
    const std::optional<double> number = common::parse_number(part);
    if (!number) return {};
    numbers.push_back(*number);
  }
  return numbers;
}

bool is_marked(const fs::path& file) {
  std::string start(132, '\0');
  std::ifstream(file, std::ios::binary).read(start.data(), std::ssize(start));
  return start.ends_with("DICM");
}

/// None for a file without pixels, such as a report or a structure set.
std::optional<Slice> read_header(const fs::path& file) {
  const gdcm::Tag pixels(0x7FE0, 0x0010);
  gdcm::Reader reader;
  reader.SetFileName(file.c_str());
  if (!reader.ReadUpToTag(pixels, {pixels}))
    throw tk::BadInput(file.string(), ": it is not DICOM, or it is cut short or damaged");
  gdcm::StringFilter filter;
  filter.SetFile(reader.GetFile());
  const auto text = [&](uint16_t group, uint16_t element) {
    std::string value = filter.ToString(gdcm::Tag(group, element));
    std::erase(value, '\0');
    return std::string(common::trim(value));
  };
  const auto number = [&](uint16_t element, double otherwise) {
    return common::parse_number(text(0x0028, element)).value_or(otherwise);
  };
  // Rows, columns, samples, frames and bits.
  const double bytes = number(0x0010, 0) * number(0x0011, 0) * number(0x0002, 1) *
                       number(0x0008, 1) * number(0x0100, 8) / 8;
  if (bytes == 0 || text(0x0008, 0x0060) == "SEG" || text(0x0008, 0x0060) == "RTDOSE")
    return std::nullopt;

  // GDCM would fill in what is missing with zeros.
  const gdcm::TransferSyntax& syntax = reader.GetFile().GetHeader().GetDataSetTransferSyntax();
  const auto left = static_cast<double>(fs::file_size(file)) -
                    static_cast<double>(reader.GetStreamCurrentPosition());
  if (!syntax.IsEncapsulated() && !syntax.IsEncoded() && left < bytes)
    throw tk::BadInput(file.string(), ": it is cut short; copy it again");
  return Slice{file,
               text(0x0020, 0x000E),
               text(0x0020, 0x0011),
               text(0x0008, 0x0060),
               numbers_in(text(0x0020, 0x0032)),
               numbers_in(text(0x0020, 0x0037))};
}

std::vector<Slice> only_series(const fs::path& path) {
  std::map<std::string, std::vector<Slice>> by_series;
  const bool is_folder = fs::is_directory(path);
  for (const fs::path& file : is_folder ? common::files_in(path, "") : std::vector{path}) {
    tk::throw_if_cancelled();
    const std::string suffix = common::lowercase(file.extension());
    if (is_folder && suffix != ".dcm" && suffix != ".ima" && !is_marked(file)) continue;
    if (const std::optional<Slice> slice = read_header(file))
      by_series[slice->series].push_back(*slice);
  }
  if (by_series.empty()) throw tk::BadInput(path.string(), ": it holds no DICOM image");
  if (by_series.size() == 1) return by_series.begin()->second;
  std::string list;
  for (const auto& [id, slices] : by_series) {
    list +=
        tk::concat(list.empty() ? "" : "; ", "series ", slices[0].series_number, ", ",
                   slices[0].modality, ", ", slices.size(), " files such as ", slices[0].name());
  }
  throw tk::BadInput(path.string(), ": it mixes ", by_series.size(), " series (", list,
                     "); give each a folder of its own");
}

void sort_by_height(std::vector<Slice>& slices) {
  const std::vector<double> o = slices[0].orientation;
  for (Slice& slice : slices) {
    if (slice.position.size() != 3 || slice.orientation.size() != 6)
      throw tk::BadInput(slice.file.string(),
                         ": it has no position or orientation, so it cannot be stacked");
    const auto near = [](double a, double b) { return std::abs(a - b) < 1e-3; };
    if (!std::ranges::equal(o, slice.orientation, near)) {
      throw tk::BadInput(slice.file.string(), ": it is not parallel to ", slices[0].name(),
                         "; if either is a localiser, remove it");
    }
    for (size_t i = 0; i < 3; ++i) {
      const size_t j = (i + 1) % 3;
      const size_t k = (i + 2) % 3;
      slice.height += slice.position[i] * (o[j] * o[3 + k] - o[k] * o[3 + j]);
    }
  }
  std::ranges::stable_sort(slices, {}, &Slice::height);
}

void require_even_steps(const fs::path& folder, const std::vector<Slice>& slices) {
  std::vector<double> gaps;
  for (size_t i = 1; i < slices.size(); ++i) {
    gaps.push_back(slices[i].height - slices[i - 1].height);
    if (gaps.back() > 1e-4) continue;
    throw tk::BadInput(folder.string(), ": ", slices[i - 1].name(), " and ", slices[i].name(),
                       " lie at the same place; keep one copy, echo or time point");
  }
  std::vector<double> sorted = gaps;
  std::ranges::sort(sorted);
  const double usual = sorted[(sorted.size() - 1) / 2];
  for (size_t i = 0; i < gaps.size(); ++i) {
    const double steps = gaps[i] / usual;
    if (std::abs(steps - 1) <= kUnevenness) continue;
    const bool missing = steps > 1 && std::abs(steps - std::round(steps)) <= kUnevenness;
    throw tk::BadInput(folder.string(), ": ", slices[i].name(), " and ", slices[i + 1].name(),
                       " are ", gaps[i], " mm apart, and other slices ", usual, " mm",
                       missing
                           ? tk::concat("; slices missing between them: ", std::lround(steps) - 1)
                           : "; resample the series evenly");
  }
}

}  // namespace

Series read_dicom(const fs::path& path) {
  std::vector<Slice> slices = only_series(path);
  if (slices.size() == 1) return {read_volume(slices[0].file), slices[0].modality};
  sort_by_height(slices);
  require_even_steps(path, slices);

  const Volume first = read_volume(slices[0].file);
  tk::Shape shape = first.voxels.shape();
  if (shape[1] != 1)
    throw tk::BadInput(slices[0].file.string(),
                       ": it holds several frames; give it a folder of its own");
  shape[1] = std::ssize(slices);
  require_voxel_count(static_cast<double>(first.voxels.numel() * shape[1]), path);
  const auto voxels = tk::Tensor::create<float>(shape);
  const int64_t area = shape[2] * shape[3];
  for (int64_t z = 0; z < shape[1]; ++z) {
    tk::throw_if_cancelled();
    const Volume slice = z == 0 ? first : read_volume(slices[z].file);
    const double stretch = slice.to_world.spacing()[0] / first.to_world.spacing()[0];
    if (slice.voxels.shape() != first.voxels.shape() || std::abs(stretch - 1) > 1e-3)
      throw tk::BadInput(slices[z].file.string(), ": its size or spacing is not that of ",
                         slices[0].name());
    const auto values = slice.voxels.values<float>();
    for (int64_t channel = 0; channel < shape[0]; ++channel)
      std::copy_n(&values[channel * area], area, &voxels[(channel * shape[1] + z) * area]);
  }

  // From the positions, not the normal, so that a tilted gantry's slices stay where they are.
  common::Matrix centers = first.to_world * common::Matrix::translation({0.5, 0.5, 0.5});
  for (size_t i = 0; i < 3; ++i) {
    centers.rows[i][2] = (slices.back().position[i] - slices[0].position[i]) /
                         static_cast<double>(slices.size() - 1);
  }
  return {{voxels.tensor(), centers * common::Matrix::translation({-0.5, -0.5, -0.5})},
          slices[0].modality};
}

}  // namespace volume_io
