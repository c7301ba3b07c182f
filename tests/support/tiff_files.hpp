// TIFF files, written from the specification and without libtiff.
#pragma once

#include <bit>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace toolkit::test {

struct TiffTag {
  enum : uint16_t {
    kSubfileType = 254,
    kWidth = 256,
    kHeight = 257,
    kCompression = 259,
    kOrientation = 274,
    kColorMap = 320,
    kTileWidth = 322,
    kTileHeight = 323,
    kExtraSamples = 338,
  };
};

/// One page: uncompressed, little-endian, and in one strip a plane unless it has tiles.
struct TestTiff {
  enum Format : uint32_t { kUnsigned = 1, kSigned, kFloat };
  enum Photometric : uint32_t { kWhiteIsZero, kBlackIsZero, kRgb, kPalette, kCmyk = 5 };
  using Tags = std::map<uint16_t, std::vector<uint32_t>>;

  std::function<double(uint32_t band, uint32_t y, uint32_t x)> value;
  uint32_t width = 3;
  uint32_t height = 2;
  uint32_t bands = 1;
  uint32_t bits = 16;
  Format format = kUnsigned;
  Photometric photometric = kBlackIsZero;
  bool planar = false;
  uint32_t tile = 0;
  Tags tags{};  ///< These are added to the usual ones, or take their places.
  std::string no_data{};

  /// In the order band, y, x.
  std::vector<double> values() const {
    std::vector<double> all(size_t{bands} * height * width);
    for (uint32_t i = 0; i < all.size(); ++i)
      all[i] = value(i / width / height, i / width % height, i % width);
    return all;
  }

  std::string file(const std::vector<TestTiff>& later_pages = {}) const {
    std::string bytes("II*\0\0\0\0\0", 8);
    size_t link = append_page(bytes, 4);
    for (const TestTiff& page : later_pages) link = page.append_page(bytes, link);
    return bytes;
  }

 private:
  static std::string little_endian(uint64_t number, size_t size) {
    return {reinterpret_cast<const char*>(&number), size};
  }

  /// `used` counts the bits of the row so far.
  void append_sample(std::string& row, size_t& used, double sample) const {
    auto code = static_cast<uint64_t>(format == kFloat ? 0 : static_cast<int64_t>(sample));
    if (format == kFloat && bits == 64) code = std::bit_cast<uint64_t>(sample);
    if (format == kFloat && bits == 32) code = std::bit_cast<uint32_t>(static_cast<float>(sample));
    if (bits % 8 == 0) row += little_endian(code, bits / 8);
    for (uint32_t bit = bits; bits % 8 != 0 && bit-- > 0; ++used) {
      if (used % 8 == 0) row += '\0';
      row.back() = static_cast<char>(row.back() | (code >> bit & 1) << (7 - used % 8));
    }
  }

  std::string block(uint32_t plane, uint32_t top, uint32_t left) const {
    const uint32_t step = planar ? 1 : bands;
    std::string bytes;
    for (uint32_t y = top; y < top + (tile != 0 ? tile : height); ++y) {
      size_t used = 0;
      for (uint32_t i = 0; i < step * (tile != 0 ? tile : width); ++i) {
        const uint32_t x = left + i / step;
        append_sample(bytes, used, x < width && y < height ? value(plane + i % step, y, x) : 0);
      }
    }
    return bytes;
  }

  /// Its directory's place is written at `link`. Returns the link to the next.
  size_t append_page(std::string& bytes, size_t link) const {
    Tags all = tags;
    all.insert({{TiffTag::kWidth, {width}},
                {TiffTag::kHeight, {height}},
                {258, std::vector(bands, bits)},
                {262, {photometric}},
                {277, {bands}},
                {284, {planar ? 2U : 1U}},
                {339, std::vector<uint32_t>(bands, format)}});
    if (tile != 0) all.insert({{TiffTag::kTileWidth, {tile}}, {TiffTag::kTileHeight, {tile}}});
    const uint32_t side = tile != 0 ? tile : std::max(width, height);
    for (uint32_t plane = 0; plane < (planar ? bands : 1); ++plane) {
      for (uint32_t top = 0; top < height; top += side) {
        for (uint32_t left = 0; left < width; left += side) {
          const std::string pixels = block(plane, top, left);
          all[tile != 0 ? 324 : 273].push_back(bytes.size());
          all[tile != 0 ? 325 : 279].push_back(pixels.size());
          bytes += pixels;
        }
      }
    }
    std::string entries;
    const auto add = [&](uint16_t tag, uint16_t type, size_t count, std::string data) {
      entries += little_endian(tag, 2) + little_endian(type, 2) + little_endian(count, 4);
      data.resize(std::max<size_t>(data.size(), 4));
      entries += data.size() == 4 ? data : little_endian(bytes.size(), 4);
      if (data.size() > 4) bytes += data;
    };
    for (const auto& [tag, numbers] : all)
      add(tag, 4, numbers.size(),
          {reinterpret_cast<const char*>(numbers.data()), 4 * numbers.size()});
    if (!no_data.empty()) add(42113, 2, no_data.size() + 1, no_data + '\0');
    bytes.replace(link, 4, little_endian(bytes.size(), 4));
    bytes += little_endian(entries.size() / 12, 2) + entries + little_endian(0, 4);
    return bytes.size() - 4;
  }
};

/// A .npy file of float32.
inline std::string float_npy(const std::string& shape, const std::vector<double>& values) {
  std::string header = "{'descr': '<f4', 'fortran_order': False, 'shape': (" + shape + "), }";
  header.resize(117, ' ');
  const std::vector<float> floats(values.begin(), values.end());
  return std::string("\x93NUMPY\x01\x00\x76\x00", 10) + header + "\n" +
         std::string(reinterpret_cast<const char*>(floats.data()), 4 * floats.size());
}

}  // namespace toolkit::test
