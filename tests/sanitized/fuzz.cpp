// libFuzzer targets for the parsers that we wrote; fuzz.sh runs them. A parser may refuse its input
// as bad, and anything else that it throws is a finding.
#include <array>
#include <fstream>

#include <xxhash.h>

#include "host/data/open.hpp"
#include "host/manifest/elf.hpp"
#include "host/manifest/registry.hpp"
#include "host/record/npy.hpp"
#include "host/weights/foreign.hpp"
#include "host/weights/pytorch.hpp"
#include "toolkit/abi/plugin.h"

namespace toolkit {
namespace {

class Targets {
 public:
  using Target = void (Targets::*)(const std::string&);

  static Target named(const std::string& name) {
    return std::map<std::string, Target>{{"ckpt", &Targets::ckpt},
                                         {"jpeg", &Targets::jpeg},
                                         {"labels", &Targets::labels},
                                         {"manifest", &Targets::manifest},
                                         {"npy", &Targets::npy},
                                         {"pickle", &Targets::pickle},
                                         {"safetensors", &Targets::safetensors},
                                         {"shards", &Targets::shards}}
        .at(name);
  }

  /// libFuzzer must know of all the code before it begins.
  Targets() {
    const std::string image = "P6\n8 8\n255\n" + std::string(192, 'x');
    for (const char* name : {"0/images", "1/images", "2", "3", "4", "5"})
      write(fs::path(name) / "a.jpg", image);
    write("0/data.yaml", "train: images\nnames: [a, b]");
    write("1/labels/a.txt", "0 0.5 0.5 0.5 0.5");
    for (const char* name : {"coco", "labelme", "shards", "text_boxes", "voc", "yolo"})
      DatasetFormat(*session_, name).info();
    const Importer importer(*session_, "mindspore");
    session_->reader_of("a.jpg");
  }

  void run(Target target, const std::string& bytes) {
    session_ =
        std::make_unique<Session>(registry_, silence_, stop_);  // It remembers every problem.
    (this->*target)(bytes);
  }

 private:
  fs::path write(const fs::path& name, std::string_view bytes) const {
    fs::path file = folder_.path() / name;
    fs::create_directories(file.parent_path());
    fs::remove(file);  // Some file systems flush a file that is overwritten.
    std::ofstream(file, std::ios::binary) << bytes;
    return file;
  }

  /// So that the sanitizers see every element.
  static void touch(const Tensors& tensors) {
    for (const auto& [name, tensor] : tensors) std::ignore = tensor.contiguous().clone();
  }

  void read_dataset(const char* format, const fs::path& path) {
    const Dataset dataset(*session_, {{"use", format}}, path, {{"object_masks", "required"}});
    for (const std::string& split : dataset.splits()) {
      for (int64_t index = 0; index < dataset.size(split); ++index) dataset.get(split, index);
    }
  }

  void pickle(const std::string& bytes) { touch(read_pytorch_file(write("a.pt", bytes))); }
  void ckpt(const std::string& bytes) {
    touch(load_any_weights(*session_, write("a.ckpt", bytes)).model);
  }
  void safetensors(const std::string& bytes) {
    touch(load_checkpoint_or_weights(write("a.safetensors", bytes)).model);
  }

  void npy(const std::string& bytes) {
    const std::string file = write("a.npy", bytes);
    touch({{"a", read_npy(file)}});
    read_npy_image({sizeof(tk_source), file.c_str(), bytes.data(), bytes.size()});
  }

  /// A library, or its manifest alone.
  void manifest(const std::string& bytes) {
    const std::string text = bytes.starts_with('\x7F')
                                 ? read_elf_section(write("a.so", bytes), TK_MANIFEST_SECTION)
                                 : bytes;
    parse_manifest(text.substr(0, text.find('\0')));
  }

  /// Large pictures are within the limits, and would only waste the time.
  void jpeg(const std::string& bytes) {
    if (!bytes.starts_with("\xFF\xD8\xFF")) return;
    const auto byte = [&](size_t at) { return static_cast<unsigned char>(bytes[at]); };
    for (size_t at = 0; at + 8 < bytes.size(); ++at) {
      const unsigned char kind = byte(at + 1);
      const bool is_frame = byte(at) == 0xFF && kind >> 4 == 0xC && kind != 0xC4;
      if (is_frame && (byte(at + 5) > 1 || byte(at + 7) > 1)) return;
    }
    session_->read({sizeof(tk_source), "a.jpg", bytes.data(), bytes.size()});
  }

  /// The first byte chooses the file that the rest is.
  void labels(const std::string& bytes) {
    struct Place {
      const char* format;
      const char* file;
      const char* data;
    };
    constexpr std::array<Place, 6> kPlaces{{{"yolo", "0/labels/a.txt", "0"},
                                            {"yolo", "1/data.yaml", "1"},
                                            {"text_boxes", "2/list.txt", "2/list.txt"},
                                            {"voc", "3/a.xml", "3"},
                                            {"coco", "4/a.json", "4/a.json"},
                                            {"labelme", "5/a.json", "5"}}};
    if (bytes.empty()) return;
    const size_t choice = static_cast<unsigned char>(bytes[0] - '0') % kPlaces.size();
    // A data.yaml may name any folder, and the fuzzer is to stay in its own.
    if (choice == 1 &&
        (bytes.find_first_of("/\\~") != std::string::npos || bytes.find("..") != std::string::npos))
      return;
    const auto& [format, file, data] = kPlaces[choice];
    write(file, std::string_view(bytes).substr(1));
    read_dataset(format, folder_.path() / data);
  }

  /// The index without its first line, a zero byte, and a shard. Checksums are made to match.
  void shards(const std::string& bytes) {
    const auto checksum = [](const std::string& text) {
      return fmt::format("{:016x}", XXH3_64bits(text.data(), text.size()));
    };
    std::string index = bytes.substr(0, bytes.find('\0'));
    std::string shard = bytes.substr(std::min(index.size() + 1, bytes.size()));
    shard.resize(3584);
    if (const size_t at = index.find("CHECKSUM"); at != std::string::npos)
      index.replace(at, 8, checksum(shard));
    const Json header{{"format", "toolkit-shards"}, {"version", 1}, {"checksum", checksum(index)}};
    write("shards/a.tar", shard);
    read_dataset("shards",
                 write("shards/shards.jsonl", to_text(header) + "\n" + index).parent_path());
  }

  TemporaryFolder folder_;
  Silence silence_;
  std::atomic<bool> stop_ = false;
  Registry registry_{{TOOLKIT_PLUGIN_FOLDER}};
  std::unique_ptr<Session> session_ = std::make_unique<Session>(registry_, silence_, stop_);
};

Targets& targets() {
  static Targets all;
  return all;
}

}  // namespace
}  // namespace toolkit

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names.
extern "C" int LLVMFuzzerInitialize(int* /*count*/, char*** /*arguments*/) {
  unsetenv("LD_PRELOAD");  // Or the symboliser would be sanitized too.
  toolkit::targets();
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) try {
  static const auto target = toolkit::Targets::named(toolkit::environment("TOOLKIT_FUZZ_TARGET"));
  toolkit::targets().run(target, {data, size});
  // fuzz.sh looks for this, since seeds that are all refused would lead nowhere.
  static bool said = false;
  if (size > 0 && !std::exchange(said, true)) std::fputs("An input was accepted\n", stderr);
  return 0;
} catch (const toolkit::InputError&) {
  return 0;
}
// NOLINTEND(readability-identifier-naming)
