#include "common/dicom/structure_masks.hpp"

#include "common/files/names.hpp"

namespace common::dicom {
namespace {

struct ClassRaster {
  uint8_t id;
  Raster raster;
};

/// As a label file would list them.
std::vector<Segment> as_segments(const LabelObject& object) {
  std::vector<Segment> segments;
  segments.reserve(object.structures.size());
  for (const Structure& structure : object.structures) {
    const bool is_nameless = structure.name == tk::concat("class_", structure.number);
    segments.push_back({structure.name, 0, object.is_seg || is_nameless ? structure.number : 0});
  }
  return segments;
}

Raster checked_raster(const Structure& structure, const Grid& grid, const fs::path& file,
                      const Warn& warn) {
  Raster raster = rasterize(structure, grid, file);
  const std::string name = "'" + structure.name + "'";
  if (raster.is_cut_off) warn(file, name + " reaches beyond the scan, and is cut off there");
  if (raster.skips_slices)
    warn(file, name + " is on no two neighbouring slices; was it drawn on thicker ones?");
  return raster;
}

tk::Tensor painted(std::vector<ClassRaster> rasters, const Extent& extent) {
  std::ranges::stable_sort(rasters, {}, [](const ClassRaster& entry) {
    return std::pair(entry.id == kIgnored, entry.raster.voxels);
  });
  MaskLayers layers({1, extent[2], extent[1], extent[0]});
  for (const auto& [id, raster] : rasters) {
    for (const auto& [first, stride, count] : raster.runs) {
      for (int64_t i = 0; i < count; ++i) layers.add_voxel(first + i * stride, id);
    }
  }
  return layers.joined();
}

}  // namespace

std::vector<const Structure*> default_structures(const LabelObject& object) {
  std::vector<const Structure*> found;
  for (const Structure& structure : object.structures) {
    if (object.annotates(structure) && is_class_name(structure.name)) found.push_back(&structure);
  }
  if (!std::ranges::all_of(found, &Structure::is_planning_aid))
    std::erase_if(found, std::mem_fn(&Structure::is_planning_aid));
  return found;
}

void add_classes(const LabelObject& object, Labels& labels) {
  for (const Structure* structure : default_structures(object)) {
    if (class_named(labels.classes, structure->name) == 0)
      labels.classes.push_back({structure->name, std::nullopt});
  }
}

StructureMask mask_of(const std::vector<LabelObject>& objects, const Labels& labels,
                      const Grid& grid, const Warn& warn) {
  std::vector<ClassRaster> rasters;
  std::map<size_t, const LabelObject*> annotators;
  for (const LabelObject& object : objects) {
    const std::vector<Segment> segments = as_segments(object);
    for (size_t i = 0; i < segments.size(); ++i) {
      tk::throw_if_cancelled();
      const Structure& structure = object.structures[i];
      const size_t id = meaning_of(segments[i], segments, labels).value_or(0);
      if (id == 0 || !object.annotates(structure)) continue;
      const LabelObject* const first = annotators.emplace(id, &object).first->second;
      if (first != &object && id != kIgnored) {
        throw tk::BadInput(object.file.string(), ": ", first->file.filename().string(), " has '",
                           structure.name, "' for the same scan too; keep one of them");
      }
      rasters.push_back(
          {static_cast<uint8_t>(id), checked_raster(structure, grid, object.file, warn)});
    }
  }
  const auto is_outside = [](const ClassRaster& entry) {
    return entry.raster.is_cut_off && entry.raster.voxels == 0;
  };
  const auto has_voxels = [](const ClassRaster& entry) { return entry.raster.voxels > 0; };
  if (std::ranges::any_of(rasters, is_outside) && std::ranges::none_of(rasters, has_voxels)) {
    throw tk::BadInput(objects[0].file.string(),
                       ": its structures lie outside the scan; is it of another one?");
  }
  std::vector<uint8_t> annotated(labels.classes.size());
  for (size_t k = 0; k < annotated.size(); ++k) annotated[k] = annotators.contains(k + 1) ? 1 : 0;
  return {painted(std::move(rasters), grid.extent), annotated};
}

std::string structure_names(const std::vector<LabelObject>& objects) {
  std::vector<std::string> names;
  for (const LabelObject& object : objects) {
    for (const Structure& structure : object.structures) {
      if (object.annotates(structure)) names.push_back("'" + structure.name + "'");
    }
  }
  return names.empty() ? "none" : some_of(names);
}

}  // namespace common::dicom
