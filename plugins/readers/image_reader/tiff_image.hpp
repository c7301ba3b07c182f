#pragma once

#include "tiff_file.hpp"
#include "toolkit/sdk/record.hpp"

/// Every band of every page, upright, without alpha and without reduced copies. The record's fields
/// and texts are those of docs/records.md.
tk::Record read_tiff_image(TiffFile file);
