// From samples that are each one object of an image, to those images.
#pragma once

#include "host/data/splits.hpp"

namespace toolkit {

/// The subset itself, unless its names count the objects of files, as "a.jpg#2" does. Then those
/// files' samples in another split, or nothing if no split has them all.
std::optional<Subset> whole_images_of(const Dataset& dataset, const Subset& subset);

}  // namespace toolkit
