#pragma once

#include <memory>

struct jpeg_decompress_struct;  // NOLINT(readability-identifier-naming): libjpeg's name.

/// Takes the place of libjpeg's Huffman decoder, where most of a photograph's decoding time goes.
/// It gives the same coefficients sooner, by taking up to two of them from a table at once, with no
/// branch on their sizes. All else is left to libjpeg.
class QuickHuffman {
 public:
  /// Thrown, through libjpeg, at anything odd in the scan. Decode the file again without this.
  struct Declined {};

  /// Make it after jpeg_start_decompress, on a source in memory, and keep it until the last row is
  /// read. It does nothing unless the file is one sequential scan without restart markers. It takes
  /// the decoder's `client_data` for itself.
  explicit QuickHuffman(jpeg_decompress_struct& decoder);
  QuickHuffman(const QuickHuffman&) = delete;
  QuickHuffman& operator=(const QuickHuffman&) = delete;
  ~QuickHuffman();

 private:
  class Scan;
  std::unique_ptr<Scan> scan_;
};
