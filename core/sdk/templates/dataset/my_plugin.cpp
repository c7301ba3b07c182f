#include <fstream>

#include "toolkit/sdk.hpp"

namespace {

struct Disc {
  double x = 0;
  double y = 0;
  double radius = 0;
};

/// Most datasets only index their files here, and in `get` call `sample.read(path)`.
struct Discs {
  int64_t size;
  std::vector<Disc> discs;

  static bool recognize(const std::string& path) { return path.ends_with(".discs"); }

  explicit Discs(const tk::Setup& setup) : size(setup.options["size"].as<int64_t>()) {
    std::ifstream file(setup.path);
    for (Disc disc; file >> disc.x >> disc.y >> disc.radius;) discs.push_back(disc);
    if (discs.empty() || !file.eof())
      throw tk::BadInput(setup.path, ": disc ", discs.size() + 1, " must be a line 'X Y RADIUS'");
    setup.describe.set("classes", std::vector{"disc"});
    setup.describe.set("channels", 3);
    setup.describe["splits"]["train"].set("samples", discs.size());
  }

  void get(const std::string& /*split*/, int64_t index, tk::Record& sample) const {
    const Disc& disc = discs.at(index);
    const auto image = tk::Tensor::create<uint8_t>({3, size, size});
    const auto mask = tk::Tensor::create<uint8_t>({1, size, size});
    for (int64_t y = 0; y < size; ++y) {
      for (int64_t x = 0; x < size; ++x) {
        const double distance = std::hypot(static_cast<double>(x) + 0.5 - disc.x,
                                           static_cast<double>(y) + 0.5 - disc.y);
        mask[y * size + x] = distance < disc.radius ? 1 : 0;
      }
    }
    for (size_t i = 0; i < image.size(); ++i)
      image[i] =
          static_cast<uint8_t>(tk::Random().below(128) + int64_t{127} * mask[i % mask.size()]);
    sample.set("image", image.tensor(), TK_ROLE_IMAGE, TK_BATCH_STACK);
    sample.set("mask", mask.tensor(), TK_ROLE_MASK, TK_BATCH_STACK);
  }
};

}  // namespace

TK_PLUGIN(tk::dataset<Discs>("my_plugin"))
