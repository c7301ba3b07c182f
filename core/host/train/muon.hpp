// Muon (Jordan et al., 2024), which steps along the orthogonalised momentum of a whole matrix.
#pragma once

#include "host/plugin/state.hpp"

namespace toolkit {

/// Whether it is a layer's matrix or filters, outside the backbone. The rest is left to AdamW.
bool suits_muon(const Slot& parameter);

struct MuonRule {
  double lr;
  double momentum;
  double weight_decay;
};

/// As torch.optim.Muon with adjust_lr_fn="match_rms_adamw", but in float32, and for filters too.
/// If `skip`, a float32 on the device, is 1, nothing changes.
void muon_step(const MuonRule& rule, const at::Tensor& value, const at::Tensor& momentum,
               const at::Tensor& skip);

}  // namespace toolkit
