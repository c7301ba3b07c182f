// Uses the public names of embed.hpp 1.0. It only has to compile.
#include "toolkit/embed.hpp"

size_t use_a_network(const float* voxels) {
  const tk::Network plain("checkpoint");
  const tk::Network network({.checkpoint = "",
                             .plugin = "a",
                             .settings = {"threads=1"},
                             .plugin_path = {"."},
                             .log = [](tk_severity, const std::string&) {}});
  const tk::Input input{.data = voxels,
                        .dtype = TK_FLOAT32,
                        .shape = {1},
                        .strides = {4},
                        .to_world = {},
                        .boxes = std::vector<float>()};
  size_t count = plain.classes().size() + plain.description().size();
  for (const tk::Input& each :
       {input, tk::Input::rgb(voxels, 1, 1), tk::Input::bgr(voxels, 1, 1, 4),
        tk::Input::volume(voxels, {1, 1, 1, 1}, {1.0})}) {
    const tk::Prediction found = network.predict(each);
    if (found.has("a"))
      count += found.arrays().size() + found.shape("a").size() + found.values<float>("a").size();
  }
  return count;
}
