#include "host/data/digest.hpp"

#include <xxhash.h>

namespace toolkit {

SampleDigest digest_of(const Record& sample) {
  SampleDigest digest;
  for (const Field& field : sample.fields) {
    // A volume whose header was corrected is still the same scan.
    if (field.name == "to_world") continue;
    const at::Tensor plain = field.tensor.cpu().contiguous();
    uint64_t hash = XXH3_64bits(field.name.data(), field.name.size());
    for (const int64_t size : plain.sizes()) hash = XXH3_64bits_withSeed(&size, sizeof(size), hash);
    // A sum, so that the order of the fields does not matter.
    (field.role == TK_ROLE_IMAGE ? digest.image : digest.labels) +=
        XXH3_64bits_withSeed(plain.const_data_ptr(), plain.nbytes(), hash);
  }
  return digest;
}

}  // namespace toolkit
