// Prints what a detector finds in a binary PPM picture:  detect CHECKPOINT PICTURE
#include <fstream>
#include <iostream>

#include "toolkit/embed.hpp"

int main(int argc, char** argv) try {
  if (argc != 3) throw std::runtime_error("usage: detect CHECKPOINT PICTURE.ppm");
  std::ifstream file(argv[2], std::ios::binary);
  std::string magic;
  int64_t width = 0, height = 0, white = 0;
  (file >> magic >> width >> height >> white).get();
  std::vector<char> pixels(3 * width * height);
  if (!file.read(pixels.data(), std::ssize(pixels)) || magic != "P6" || white != 255)
    throw std::runtime_error("the picture must be an 8-bit binary PPM file");

  const tk::Network network(argv[1]);
  const tk::Prediction found = network.predict(tk::Input::rgb(pixels.data(), width, height));
  const auto scores = found.values<float>("scores");
  const auto labels = found.values<int64_t>("labels");
  for (size_t i = 0; i < scores.size(); ++i) {
    std::cout << network.classes()[labels[i]] << ' ' << scores[i];
    for (const float edge : found.values<float>("boxes").subspan(4 * i, 4))
      std::cout << ' ' << edge;
    std::cout << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
