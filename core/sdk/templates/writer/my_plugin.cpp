#include <fstream>

#include "toolkit/sdk.hpp"

namespace {

struct Areas {
  std::string path;
  std::ofstream file;

  explicit Areas(const tk::Setup& setup) : path(setup.path + "/areas.tsv"), file(path) {}

  /// Called for each source in order, with the prediction in its coordinates.
  void write(const tk::Record& source, const tk::Record& prediction) {
    const int64_t pixels = sum(prediction["mask_logits"] > 0).values<int64_t>()[0];
    file << source.text("stem") << '\t' << pixels << '\n';
  }

  void finish() {
    if (!file.flush()) throw std::runtime_error("cannot write " + path);
  }
};

}  // namespace

TK_PLUGIN(tk::writer<Areas>("my_plugin"))
