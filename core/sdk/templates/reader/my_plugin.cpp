#include <fstream>
#include <sstream>

#include "toolkit/sdk.hpp"

namespace {

struct Digits {
  void read(const tk::Source& source, const tk::Sink& emit) const {
    // Shards give the bytes, and the path is then only a name.
    std::stringstream text(std::string(source.bytes.begin(), source.bytes.end()));
    if (source.bytes.data() == nullptr) text << std::ifstream(source.path).rdbuf();
    std::vector<uint8_t> grey;
    int64_t height = 0;
    for (std::string row; text >> row; ++height) {
      if (row.find_first_not_of("0123456789") != std::string::npos ||
          (height > 0 && row.size() * height != grey.size())) {
        throw tk::BadInput(source.path, ":", height + 1, ": rows must be digits, and equally long");
      }
      for (const char digit : row) grey.push_back(static_cast<uint8_t>((digit - '0') * 255 / 9));
    }
    if (height == 0) throw tk::BadInput(source.path, ": it is empty, or cannot be read");
    const tk::Tensor plane = tk::Tensor::from(grey, {1, height, std::ssize(grey) / height});
    tk::Record record;
    record.set("image", tk::cat({plane, plane, plane}, 0), TK_ROLE_IMAGE, TK_BATCH_STACK);
    emit(record);
  }
};

}  // namespace

TK_PLUGIN(tk::reader<Digits>("my_plugin"))
