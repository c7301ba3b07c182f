// What toolkit-export does.
#pragma once

#include "host/plugin/session.hpp"
#include "host/run/trained.hpp"

namespace toolkit {

enum class ExportPrecision { kFloat32, kFloat16, kInt8 };

struct ExportRequest {
  fs::path out;
  bool raw = false;        ///< The bare network, without transforms and decoding.
  int64_t batch_size = 0;  ///< 0 leaves it free.
  bool nms = true;         ///< Otherwise a detector gives all its candidates.
  bool resizes = false;    ///< The graph takes images of any size.
  ExportPrecision precision = ExportPrecision::kFloat32;
};

/// Writes a trained network as an ONNX file, which it replaces only once the new one is whole.
/// Returns {"inputs": {name: shape}, "outputs": likewise, "preprocessing": [transform's name]},
/// where a free axis is given by its name.
Json export_onnx(Session& session, const NetworkSource& source, const ExportRequest& request);

}  // namespace toolkit
