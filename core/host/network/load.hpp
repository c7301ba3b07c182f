#pragma once

#include <string>

#include "host/base/reporter.hpp"
#include "host/plugin/kinds.hpp"
#include "host/plugin/state.hpp"
#include "host/weights/checkpoint.hpp"

namespace toolkit {

enum class Coverage : uint8_t {
  kWhole,     ///< Every tensor of the model must be there.
  kPartial,   ///< What is missing keeps its first values.
  kBackbone,  ///< The same for the backbone alone, under its own file's names.
};

struct LoadReport {
  Strings taken;
  Strings skipped;  ///< In the file, but without a place of that shape in the model.
  Strings missing;  ///< Wanted by the model, but not taken.
};

/// Copies `tensors` into the initialised state and reports the counts. `origin` names their file.
/// The model's tensors named in `left_out` stay as they are, and do not count as missing. Throws,
/// with the state untouched, if none match.
LoadReport load_weights(ModelState& state, const Tensors& tensors, Coverage coverage,
                        const std::string& origin, Reporter& reporter,
                        const Strings& left_out = {});

/// For tensors that are to be loaded and then dropped: those that nothing else holds become the
/// state's own memory, so that the weights are never held twice.
void lend_memory(Tensors& tensors, ModelState& state);

/// Both counts in words, or "" if the file has as many classes as the model's `description`, or
/// does not show how many it has.
std::string class_count_mismatch(const Checkpoint& file, const Json& description);

/// If a 2D model's first convolution differs from the file's only in its input channels, gives the
/// file's those of the model. Its filters are repeated in turn, and scaled so that an image whose
/// bands are all alike gets the same response.
void adapt_input_channels(Tensors& file, const Model& model, Coverage coverage, Reporter& reporter);

}  // namespace toolkit
