#pragma once

#include "toolkit/sdk/record.hpp"

namespace tk {

/// For a transform that mixes samples: another, drawn at random, as toolkit/abi/samples.h tells.
inline Record draw_sample() {
  const auto* api = static_cast<const tk_samples_api*>(host().extension(TK_SAMPLES_EXTENSION));
  if (api == nullptr) throw Error(TK_FAILED, "this host lacks " TK_SAMPLES_EXTENSION);
  Record sample;
  check(api->draw(context(), sample.handle()));
  return sample;
}

}  // namespace tk
