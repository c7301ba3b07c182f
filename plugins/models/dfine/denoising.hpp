#pragma once

#include "common/transformers/targets.hpp"
#include "decoder.hpp"

namespace dfine {

/// Contrastive denoising: queries that start from disturbed true boxes, and so need no matching.
/// With G the most objects in an image, each group has G that are to find theirs again, and then G
/// that have been moved too far, and are to find nothing.
class Denoising {
 public:
  /// There are as many groups as give at most `pairs` pairs, and at least one.
  Denoising(const tk::Scope& s, int64_t classes, int64_t width, int64_t pairs);

  /// Sets the groups' labels and boxes, and who sees whom. If `padded`, their number of queries is
  /// a multiple of 2 * `pairs`, with fewer left over than make a group.
  void draw(const std::vector<std::vector<common::Target>>& images, bool padded,
            tk::Record& fields) const;

  /// Puts the batch's groups, if it has any, before `ordinary`. They do not see each other, and
  /// `ordinary` sees none.
  Queries prepend(const tk::Record& batch, const Queries& ordinary) const;

 private:
  int64_t classes_;
  int64_t pairs_;
  tk::nn::Embedding embed_;
};

}  // namespace dfine
