// Structures as classes.
#pragma once

#include <functional>

#include "common/dicom/rasterize.hpp"
#include "common/masks/segments.hpp"

namespace common::dicom {

/// The structures that are the classes if nothing lists any: those that are annotated, but planning
/// aids only if there is nothing else.
std::vector<const Structure*> default_structures(const LabelObject& object);

/// Adds a class, without a value, for each of those that no class is named for.
void add_classes(const LabelObject& object, Labels& labels);

struct StructureMask {
  tk::Tensor mask;  ///< Of two classes in one voxel, the smaller structure's has the earlier layer.
  std::vector<uint8_t> annotated;  ///< For each class.
};

using Warn = std::function<void(const fs::path& file, const std::string& message)>;

/// The structures that are classes. The numbers of ROIs mean nothing beyond their file, so those go
/// by their names alone; the segments of a SEG go as a label file's do. Throws if two objects
/// annotate one class, or if all that they draw lies outside the grid.
StructureMask mask_of(const std::vector<LabelObject>& objects, const Labels& labels,
                      const Grid& grid, const Warn& warn);

/// "'a', 'b'": the structures that are annotated, for a message.
std::string structure_names(const std::vector<LabelObject>& objects);

}  // namespace common::dicom
