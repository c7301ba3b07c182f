#include "tiff_image.hpp"

#include <array>

#include "bands.hpp"
#include "tiff_samples.hpp"

namespace {

constexpr uint32_t kLongestSide = 1 << 20;

struct TiffPage {
  Bands bands;
  size_t colors = 1;  ///< How many of the bands make its grey or its colours.
  cv::Mat indices{};  ///< Into its palette, if it has one.
};

/// No less than the most that a compression can shrink data by.
double most_compression(const TiffFile& file) {
  switch (file.tag<uint16_t>(TIFFTAG_COMPRESSION)) {
    case COMPRESSION_NONE:
      return 4;  // Chroma may be subsampled.
    case COMPRESSION_PACKBITS:
    case COMPRESSION_LZW:
    case COMPRESSION_DEFLATE:
    case COMPRESSION_ADOBE_DEFLATE:
    case COMPRESSION_JPEG:
      return 1 << 12;
    default:
      return 1 << 17;
  }
}

/// Holds what the pages claim against the file's size and the limit, before memory is taken.
class TiffBudget {
 public:
  cv::Size admit(const TiffFile& file) {
    const auto width = file.tag<uint32_t>(TIFFTAG_IMAGEWIDTH);
    const auto height = file.tag<uint32_t>(TIFFTAG_IMAGELENGTH);
    const auto samples = file.tag<uint16_t>(TIFFTAG_SAMPLESPERPIXEL);
    if (std::max(width, height) > kLongestSide || size_t{width} * height > kMostImagePixels)
      throw tk::BadInput(file.path(), kImageTooLarge);
    const double values = static_cast<double>(width) * height * samples;
    const double tile =
        TIFFIsTiled(file.get()) != 0 ? static_cast<double>(TIFFTileSize64(file.get())) : 0;
    values_ += values;
    least_bytes_ += std::max(values * file.tag<uint16_t>(TIFFTAG_BITSPERSAMPLE) / 8, tile) /
                    most_compression(file);
    if (least_bytes_ > static_cast<double>(file.size())) {
      throw tk::BadInput(file.path(), ": its ", file.size(), " bytes cannot hold ", width, "x",
                         height, " pixels, so it is damaged or cut short; copy it again");
    }
    if (std::max(values_, tile) > 4.0 * kMostImagePixels) {
      throw tk::BadInput(file.path(),
                         ": its bands have more than 2^32 values, which is the limit; tile it");
    }
    file.require(values > 0);
    return {static_cast<int>(width), static_cast<int>(height)};
  }

 private:
  double values_ = 0;
  double least_bytes_ = 0;
};

/// For colour spaces such as YCbCr and Lab, which libtiff turns into 8-bit RGB.
Bands read_as_rgb(const TiffFile& file, cv::Size size) {
  cv::Mat packed(size, CV_8UC4);
  // Asked for the file's own orientation, libtiff leaves the pixels in their stored order.
  file.require(TIFFReadRGBAImageOriented(file.get(), size.width, size.height,
                                         packed.ptr<uint32_t>(),
                                         file.tag<uint16_t>(TIFFTAG_ORIENTATION), 1) != 0);
  return split_bands(packed, 3);
}

/// Some programs tag any fourth band as alpha. True alpha is mostly clear or opaque.
void warn_if_measured(const TiffFile& file, const cv::Mat& alpha, size_t number) {
  double least = 0;
  double most = 0;
  cv::minMaxLoc(alpha, &least, &most);
  size_t between = 0;
  for (int y = 0; y < alpha.rows; ++y)
    between += cv::countNonZero((alpha.row(y) > least) & (alpha.row(y) < most));
  if (2 * between <= alpha.total()) return;
  tk::report_problem(TK_WARNING, file.path(),
                     tk::concat("its band ", number, " is tagged as alpha, and so is left out; if ",
                                "it holds data, save it as an unspecified extra sample"));
}

Bands without_alpha(const TiffFile& file, const Bands& samples) {
  uint16_t count = 0;
  const uint16_t* kinds = nullptr;
  TIFFGetFieldDefaulted(file.get(), TIFFTAG_EXTRASAMPLES, &count, &kinds);
  Bands bands;
  for (size_t i = 0; i < samples.size(); ++i) {
    const bool is_extra = i > 0 && i + count >= samples.size();
    if (is_extra && kinds[i + count - samples.size()] != EXTRASAMPLE_UNSPECIFIED) {
      warn_if_measured(file, samples[i], i + 1);
    } else {
      bands.push_back(samples[i]);
    }
  }
  return bands;
}

void apply_palette(const TiffFile& file, int bits, TiffPage& page) {
  const uint16_t* red = nullptr;
  const uint16_t* green = nullptr;
  const uint16_t* blue = nullptr;
  page.indices = page.bands[0];
  file.require(page.indices.depth() == (bits <= 8 ? CV_8U : CV_16U) &&
               TIFFGetField(file.get(), TIFFTAG_COLORMAP, &red, &green, &blue) != 0);
  const size_t count = size_t{1} << bits;
  const std::array tables{std::span(red, count), std::span(green, count), std::span(blue, count)};
  // The standard asks for 16 bits, and some programs write 8.
  const bool is_narrow = std::ranges::all_of(
      tables, [](const auto& table) { return std::ranges::max(table) <= UINT8_MAX; });
  Bands colors;
  cv::Mat_<uint16_t> row;
  for (const auto& table : tables) {
    cv::Mat& color = colors.emplace_back(page.indices.size(), CV_8U);
    for (int y = 0; y < color.rows; ++y) {
      page.indices.row(y).convertTo(row, CV_16U);
      std::transform(row.begin(), row.end(), color.ptr(y),
                     [&](uint16_t index) { return table[index] >> (is_narrow ? 0 : 8); });
    }
  }
  colors.insert(colors.end(), page.bands.begin() + 1, page.bands.end());
  page.bands = colors;
}

/// Samples of 1 or 12 bits, say, get the range of the type that holds them.
void fill_type(int bits, Bands& bands) {
  if (bits % 8 == 0) return;
  const double gain = bits < 8 ? 255.0 / ((1 << bits) - 1) : 1 << (16 - bits);
  for (cv::Mat& band : bands) band.convertTo(band, -1, gain);
}

void invert_band(cv::Mat& band) {
  if (band.depth() == CV_32F) {
    cv::subtract(1, band, band);
  } else {
    cv::bitwise_not(band, band);
  }
}

/// Cyan, magenta, yellow and black become red, green and blue.
void mix_inks(Bands& bands) {
  const int depth = bands[0].depth();
  const double white = depth == CV_8U ? UINT8_MAX : depth == CV_32F ? 1 : UINT16_MAX;
  for (size_t i = 0; i < 4; ++i) invert_band(bands[i]);
  for (size_t i = 0; i < 3; ++i) cv::multiply(bands[i], bands[3], bands[i], 1 / white);
  bands.erase(bands.begin() + 3);
}

TiffPage read_stored_page(const TiffFile& file, cv::Size size) {
  const auto photometric = file.tag<uint16_t>(TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
  const int bits = file.tag<uint16_t>(TIFFTAG_BITSPERSAMPLE);
  const bool is_cmyk = photometric == PHOTOMETRIC_SEPARATED &&
                       file.tag<uint16_t>(TIFFTAG_INKSET) == INKSET_CMYK &&
                       file.tag<uint16_t>(TIFFTAG_SAMPLESPERPIXEL) >= 4;
  if (photometric > PHOTOMETRIC_SEPARATED && photometric != PHOTOMETRIC_CFA)
    return {read_as_rgb(file, size), 3};
  if (is_cmyk && bits == 8 && file.tag<uint16_t>(TIFFTAG_SAMPLESPERPIXEL) == 4)
    return {read_as_rgb(file, size), 3};

  const bool is_colored =
      is_cmyk || photometric == PHOTOMETRIC_RGB || photometric == PHOTOMETRIC_PALETTE;
  TiffPage page{without_alpha(file, read_tiff_samples(file, size)), is_colored ? 3U : 1U};
  if (photometric == PHOTOMETRIC_PALETTE) {
    apply_palette(file, bits, page);
    return page;
  }
  fill_type(bits, page.bands);
  if (photometric == PHOTOMETRIC_MINISWHITE) invert_band(page.bands[0]);
  if (is_cmyk && page.bands.size() >= 4) mix_inks(page.bands);
  return page;
}

/// Whether the page is a thumbnail, a level of a pyramid, or another page's transparency.
bool is_side_page(const TiffFile& file) {
  return (file.tag<uint32_t>(TIFFTAG_SUBFILETYPE) & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK)) != 0;
}

void go_to_main_page(TiffFile& file) {
  while (is_side_page(file)) {
    if (file.next_page()) continue;
    file.require(TIFFSetDirectory(file.get(), 0) != 0);  // A reduced copy was saved on its own.
    return;
  }
}

}  // namespace

tk::Record read_tiff_image(TiffFile file) {
  go_to_main_page(file);
  tk::Record record;
  if (const std::string no_data = file.text(TIFFTAG_GDAL_NODATA); !no_data.empty())
    record.set_text("no_data", no_data);

  TiffBudget budget;
  const cv::Size size = budget.admit(file);
  const int orientation = file.tag<uint16_t>(TIFFTAG_ORIENTATION);
  TiffPage image = read_stored_page(file, size);
  const size_t first_page_bands = image.bands.size();
  while (file.next_page()) {
    if (is_side_page(file)) continue;
    if (file.tag<uint32_t>(TIFFTAG_IMAGEWIDTH) != static_cast<uint32_t>(size.width) ||
        file.tag<uint32_t>(TIFFTAG_IMAGELENGTH) != static_cast<uint32_t>(size.height)) {
      tk::report_problem(TK_WARNING, file.path(),
                         "it has pages of another size than the first, which are left out");
      continue;
    }
    const Bands more = read_stored_page(file, budget.admit(file)).bands;
    image.bands.insert(image.bands.end(), more.begin(), more.end());
  }

  for (cv::Mat& band : image.bands) turn_upright(orientation, band);
  if (image.bands.size() > image.colors) {
    const bool is_deep_color = first_page_bands >= 3 && image.bands[0].depth() != CV_8U;
    record.set_text("color_bands", std::to_string(is_deep_color ? 3 : image.colors));
  }
  record.set("image", to_image(image.bands), TK_ROLE_IMAGE, TK_BATCH_STACK);
  if (!image.indices.empty()) {
    turn_upright(orientation, image.indices);
    record.set("palette_indices", stack_bands({image.indices}));
  }
  return record;
}
