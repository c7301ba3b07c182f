#include "orientation.hpp"

#include <memory>
#include <string>

#include <libexif/exif-data.h>
#include <webp/demux.h>

int exif_orientation(std::span<const unsigned char> block) {
  const std::unique_ptr<ExifData, decltype(&exif_data_unref)> exif(
      exif_data_new_from_data(block.data(), block.size()), exif_data_unref);
  const ExifEntry* entry =
      exif ? exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
  if (entry == nullptr || entry->format != EXIF_FORMAT_SHORT || entry->size < 2) return 1;
  const int orientation = exif_get_short(entry->data, exif_data_get_byte_order(exif.get()));
  return orientation >= 1 && orientation <= 8 ? orientation : 1;
}

int webp_orientation(std::span<const unsigned char> bytes) {
  const WebPData data{bytes.data(), bytes.size()};
  const std::unique_ptr<WebPDemuxer, decltype(&WebPDemuxDelete)> file(WebPDemux(&data),
                                                                      WebPDemuxDelete);
  WebPChunkIterator found;
  if (!file || WebPDemuxGetChunk(file.get(), "EXIF", 1, &found) == 0) return 1;
  std::string block(reinterpret_cast<const char*>(found.chunk.bytes), found.chunk.size);
  WebPDemuxReleaseChunkIterator(&found);

  // libexif needs the mark that JPEG has before the data. Only some programs write it to WebP.
  if (!block.starts_with("Exif")) block.insert(0, "Exif\0\0", 6);
  return exif_orientation({reinterpret_cast<const unsigned char*>(block.data()), block.size()});
}
