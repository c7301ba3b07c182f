// The bytes of a small CT series, and of structure sets and segmentations of it, written from the
// standard.
#pragma once

#include <cmath>

#include "support/dicom_files.hpp"
#include "support/scratch.hpp"

namespace toolkit::test::clinic {

using dicom::Elements;
using dicom::sequence;

/// Every UID begins with it.
inline constexpr const char* kUidRoot = "2.25.7700770077";
/// What must not leave the files, but for DICOM results.
inline const Strings kPatientTags{kPatientName, "SECRET-ID", "19010203", "19990807", kUidRoot};

/// Corners as x and y, in pixel indices.
using Polygon = std::vector<std::array<double, 2>>;

/// Along the outer edges of those pixels.
inline Polygon around(int x0, int y0, int x1, int y1) {
  return {{x0 - 0.5, y0 - 0.5}, {x1 + 0.5, y0 - 0.5}, {x1 + 0.5, y1 + 0.5}, {x0 - 0.5, y1 + 0.5}};
}

struct Contour {
  double z;
  Polygon corners;
  std::string type = "CLOSED_PLANAR";
};

struct Roi {
  std::string name;
  std::vector<Contour> contours{};
  std::string type{};
};

struct SegFrame {
  int segment;
  Triple corner;            ///< Its first pixel, in the scan's voxel indices.
  std::vector<int> pixels;  ///< In rows.
};

struct Seg {
  Strings names;
  int columns;
  std::vector<SegFrame> frames;
  std::string type = "BINARY";
  std::array<Triple, 2> axes{{{1, 0, 0}, {0, 1, 0}}};  ///< In the scan's voxel indices.
};

struct Scan {
  TestVolume volume{.size = {6, 5, 3}, .steps = {{{0.8, 0, 0}, {0, 0.6, 0}, {0, 0, 2.5}}}};
  int patient = 1;
  int series = 1;
  int frame_of_reference = 1;
  Elements more{};  ///< For every file, in place of the usual ones.

  std::string uid(int kind, int number) const {
    return fmt::format("{}.{}.{}.{}", kUidRoot, patient, kind, number);
  }
  std::string study_uid() const { return uid(1, 1); }
  std::string series_uid() const { return uid(2, series); }
  std::string frame_uid() const { return uid(3, frame_of_reference); }
  std::string instance_uid(int z) const { return uid(4, 1000 * series + z); }

  Triple step(const Triple& indices) const {
    Triple moved{};
    for (size_t i = 0; i < 9; ++i) moved[i % 3] += indices[i / 3] * volume.steps[i / 3][i % 3];
    return moved;
  }
  std::string place(const Triple& indices) const {
    Triple point = step(indices);
    for (size_t i = 0; i < 3; ++i) point[i] += volume.origin[i];
    return fmt::format("{:.8g}", fmt::join(point, "\\"));
  }
  /// The orientation and the spacing of a plane with these axes.
  std::pair<Elements, Elements> plane(const std::array<Triple, 2>& axes) const {
    std::vector<double> cosines;
    std::vector<double> lengths;
    for (const Triple& axis : axes) {
      const auto [x, y, z] = step(axis);
      const double length = lengths.emplace_back(std::hypot(x, y, z));
      cosines.insert(cosines.end(), {x / length, y / length, z / length});
    }
    return {{{0x00200037, {"DS", fmt::format("{:.8g}", fmt::join(cosines, "\\"))}}},
            {{0x00280030, {"DS", fmt::format("{:.8g}\\{:.8g}", lengths[1], lengths[0])}}}};
  }

  Elements with_identity(Elements own) const {
    Elements all = more;
    all.merge(own);
    all.insert({{0x00080020, {"DA", "19990807"}},
                {0x00100010, {"PN", kPatientName}},
                {0x00100020, {"LO", fmt::format("SECRET-ID{}", patient)}},
                {0x00100030, {"DA", "19010203"}},
                {0x0020000D, {"UI", study_uid()}}});
    return all;
  }

  std::string slice(int z) const {
    const size_t bytes = size_t{2} * volume.size[0] * volume.size[1];
    auto [elements, spacing] = plane(Seg().axes);
    elements.merge(spacing);
    elements.insert({{0x00080018, {"UI", instance_uid(z)}},
                     {0x0020000E, {"UI", series_uid()}},
                     {0x00200032, {"DS", place({0, 0, static_cast<double>(z)})}},
                     {0x00200052, {"UI", frame_uid()}},
                     {0x7FE00010, {"OW", volume.voxels().substr(z * bytes, bytes)}}});
    return dicom::file(dicom::kCt, volume, with_identity(elements));
  }

  /// Under names that fall as the slices rise. Returns the folder.
  std::string write(const Scratch& scratch, const std::string& folder) const {
    for (int z = 0; z < volume.size[2]; ++z)
      scratch.write(fmt::format("{}/IM{}", folder, 99 - z), slice(z));
    return scratch / folder;
  }

  std::string rtstruct(const std::vector<Roi>& rois) const {
    std::vector<Elements> named;
    std::vector<Elements> drawn;
    std::vector<Elements> observed;
    for (const Roi& roi : rois) {
      const dicom::Value number{"IS", std::to_string(named.size() + 1)};
      std::vector<Elements> contours;
      for (const auto& [z, corners, type] : roi.contours) {
        Strings points;
        for (const auto& [x, y] : corners) points.push_back(place({x, y, z}));
        contours.push_back({{0x30060042, {"CS", type}},
                            {0x30060046, {"IS", std::to_string(corners.size())}},
                            {0x30060050, {"DS", join(points, "\\")}}});
      }
      named.push_back({{0x30060022, number},
                       {0x30060024, {"UI", frame_uid()}},
                       {0x30060026, {"LO", roi.name}}});
      // Nothing says that the three sequences are in one order.
      drawn.insert(drawn.begin(), {{0x30060040, sequence(contours)}, {0x30060084, number}});
      observed.push_back({{0x30060084, number}, {0x300600A4, {"CS", roi.type}}});
    }
    const Elements study{{0x30060014, sequence({{{0x0020000E, {"UI", series_uid()}}}})}};
    const Elements frame{{0x00200052, {"UI", frame_uid()}}, {0x30060012, sequence({study})}};
    return dicom::any_file("1.2.840.10008.5.1.4.1.1.481.3",
                           with_identity({{0x00080060, {"CS", "RTSTRUCT"}},
                                          {0x0020000E, {"UI", uid(5, 1)}},
                                          {0x30060010, sequence({frame})},
                                          {0x30060020, sequence(named)},
                                          {0x30060039, sequence(drawn)},
                                          {0x30060080, sequence(observed)}}));
  }

  std::string seg(const Seg& given) const {
    const int bits = given.type == "BINARY" ? 1 : 8;
    std::vector<Elements> segments;
    for (const std::string& name : given.names)
      segments.push_back({{0x00620004, dicom::number(static_cast<int>(segments.size()) + 1)},
                          {0x00620005, {"LO", name}}});
    std::vector<Elements> frames;
    std::string pixels;
    size_t bit = 0;
    for (const SegFrame& frame : given.frames) {
      frames.push_back({{0x00209113, sequence({{{0x00200032, {"DS", place(frame.corner)}}}})},
                        {0x0062000A, sequence({{{0x0062000B, dicom::number(frame.segment)}}})}});
      for (const int value : frame.pixels) {
        pixels.resize(bit / 16 * 2 + 2);
        pixels[bit / 8] = static_cast<char>(pixels[bit / 8] | value << bit % 8);
        bit += bits;
      }
    }
    const auto [orientation, spacing] = plane(given.axes);
    Elements measures = spacing;
    const auto [x, y, z] = volume.steps[2];
    measures[0x00180088] = {"DS", fmt::format("{:.8g}", std::hypot(x, y, z))};
    const TestVolume size{.size = {given.columns,
                                   static_cast<int>(given.frames[0].pixels.size()) / given.columns,
                                   1}};
    return dicom::file(
        "1.2.840.10008.5.1.4.1.1.66.4", size,
        with_identity({{0x00080018, {"UI", uid(7, 1)}},
                       {0x00080060, {"CS", "SEG"}},
                       {0x00081115, sequence({{{0x0020000E, {"UI", series_uid()}}}})},
                       {0x0020000E, {"UI", uid(6, 1)}},
                       {0x00200052, {"UI", frame_uid()}},
                       {0x00280008, {"IS", std::to_string(frames.size())}},
                       {0x00280100, dicom::number(bits)},
                       {0x00280101, dicom::number(bits)},
                       {0x00280102, dicom::number(bits - 1)},
                       {0x00280103, dicom::number(0)},
                       {0x00620001, {"CS", given.type}},
                       {0x00620002, sequence(segments)},
                       {0x0062000E, dicom::number(200)},
                       {0x52009229, sequence({{{0x00209116, sequence({orientation})},
                                               {0x00289110, sequence({measures})}}})},
                       {0x52009230, sequence(frames)},
                       {0x7FE00010, {"OW", pixels}}}));
  }
};

/// Its slices are at an angle to all of the patient's axes, and its pixels are not square.
inline Scan oblique_scan() {
  return {.volume = {.size = {6, 5, 3},
                     .steps = {{{0.6, 0.6, 0.3}, {-0.4, 0.2, 0.4}, {1, -2, 2}}},
                     .origin = {-112.5, 30.25, -807}}};
}

}  // namespace toolkit::test::clinic
