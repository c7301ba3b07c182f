#pragma once

#include <span>
#include <string>

#include "toolkit/sdk/record.hpp"

/// Every band of every page, upright, without alpha and without reduced copies. The record's fields
/// and texts are those of docs/records.md.
tk::Record read_tiff_image(const std::string& path, std::span<const unsigned char> bytes);
