#include "jpeg_check.hpp"

#include <cstdio>
#include <vector>

#include <jpeglib.h>
// After jpeglib.h, whose version decides the numbers of the messages.
#include <jerror.h>

#include "toolkit/sdk/context.hpp"

namespace {

/// libjpeg gave up, and OpenCV will too.
struct Unreadable {};

class Checker : public jpeg_decompress_struct {
 public:
  explicit Checker(const std::string& path) : jpeg_decompress_struct{}, path_(path) {
    err = jpeg_std_error(&errors_);
    errors_.error_exit = [](j_common_ptr) { throw Unreadable(); };
    errors_.emit_message = [](j_common_ptr common, int /*level*/) {
      static_cast<const Checker*>(common->client_data)->judge(common->err->msg_code);
    };
    client_data = this;
    jpeg_create_decompress(this);
  }
  Checker(const Checker&) = delete;
  Checker& operator=(const Checker&) = delete;
  ~Checker() { jpeg_destroy_decompress(this); }

 private:
  void judge(int code) const {
    if (code == JWRN_JPEG_EOF)
      throw tk::BadInput(path_, ": the JPEG file is cut short; copy it again");
    if (code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE || code == JWRN_MUST_RESYNC)
      throw tk::BadInput(path_, ": the JPEG file is damaged or cut short; copy it again");
    // Some cameras pad their files, but damage may also end the picture before its data.
    if (code == JWRN_EXTRANEOUS_DATA) {
      tk::report_problem(TK_WARNING, path_,
                         "the JPEG file has stray bytes, so see whether it looks damaged");
    }
  }

  const std::string& path_;
  jpeg_error_mgr errors_{};
};

}  // namespace

void require_sound_jpeg(const std::string& path, std::span<const unsigned char> bytes) try {
  if (bytes.size() < 2 || bytes[0] != 0xFF || bytes[1] != 0xD8) return;
  Checker checker(path);
  jpeg_mem_src(&checker, bytes.data(), bytes.size());
  jpeg_read_header(&checker, TRUE);
  if (size_t{checker.image_width} * checker.image_height > kMostImagePixels)
    throw tk::BadInput(path, kImageTooLarge);
  // One pixel a block: all the codes are read, and little else is done.
  checker.scale_num = 1;
  checker.scale_denom = DCTSIZE;
  jpeg_start_decompress(&checker);
  std::vector<JSAMPLE> row(size_t{checker.output_width} * checker.output_components);
  for (JSAMPLE* pixels = row.data(); checker.output_scanline < checker.output_height;)
    jpeg_read_scanlines(&checker, &pixels, 1);
  jpeg_finish_decompress(&checker);
} catch (const Unreadable&) {
  return;
}
