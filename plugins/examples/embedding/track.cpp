// Follows the objects in RGB frames that come on standard input:  track CHECKPOINT WIDTH HEIGHT
#include <iostream>

#include "toolkit/embed.hpp"

int main(int argc, char** argv) try {
  if (argc != 4) throw std::runtime_error("usage: track CHECKPOINT WIDTH HEIGHT");
  const int64_t width = std::stoll(argv[2]), height = std::stoll(argv[3]);
  const tk::Network network({.checkpoint = argv[1], .track = true});
  std::vector<char> pixels(3 * width * height);
  for (int64_t frame = 1; std::cin.read(pixels.data(), std::ssize(pixels)); ++frame) {
    const tk::Prediction found = network.predict(tk::Input::rgb(pixels.data(), width, height));
    const auto ids = found.values<int64_t>("track_ids");
    for (size_t i = 0; i < ids.size(); ++i) {
      std::cout << frame << ' ' << ids[i];
      for (const float edge : found.values<float>("boxes").subspan(4 * i, 4))
        std::cout << ' ' << edge;
      std::cout << '\n';
    }
    std::cout.flush();
  }
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
