// What a header may ask for, and results on a full disk.
#include <sys/resource.h>

#include "support/dicom_files.hpp"
#include "support/file_size_limit.hpp"
#include "support/volume_test.hpp"

namespace toolkit::test {
namespace {

class VolumeSafety : public VolumeTest {
 protected:
  static std::string nrrd_naming(const std::string& data) {
    return "NRRD0004\ntype: short\ndimension: 3\nsizes: 4 3 2\nendian: little\nencoding: raw\n"
           "data file: " +
           data + "\n";
  }
  static std::string meta_naming(const std::string& data) {
    return "NDims = 3\nDimSize = 4 3 2\nElementType = MET_SHORT\nElementDataFile = " + data + "\n";
  }
  std::string zipped(const std::string& bytes) const {
    const std::string file = scratch.write("zipped", bytes);
    scratch.shell("gzip -f zipped");
    return read_bytes(file + ".gz");
  }
  static int64_t peak_mebibytes() {
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss / 1024;
  }
  std::map<std::string, std::string> results() const {
    std::map<std::string, std::string> files;
    for (const fs::path& file : fs::recursive_directory_iterator(scratch / "out")) {
      if (fs::is_regular_file(file)) files[file] = read_bytes(file);
    }
    return files;
  }

  const std::string voxels = TestVolume().voxels();
};

TEST_F(VolumeSafety, AHeaderNamesNoFileOutsideItsFolder) {
  for (const std::string folder : {"private", "in/data"}) {
    scratch.write(folder + "/all.raw", voxels);
    scratch.write(folder + "/s1.raw", voxels.substr(0, 24));
    scratch.write(folder + "/s2.raw", voxels.substr(24));
  }
  const auto headers_for = [](const std::string& folder) {
    std::vector<std::pair<std::string, std::string>> headers;
    for (const char* form : {"{0}/all.raw", "LIST\n{0}/s1.raw\n{0}/s2.raw", "{0}/s%d.raw 1 2 1"}) {
      const std::string data = fmt::format(fmt::runtime(form), folder);
      for (const char* name : {"in/a.nhdr", "in/a.nrrd"})
        headers.emplace_back(name, nrrd_naming(data));
      for (const char* name : {"in/a.mhd", "in/a.mha"})
        headers.emplace_back(name, meta_naming(data));
    }
    return headers;
  };
  for (const auto& header : headers_for("data"))
    EXPECT_EQ(field(stored(header.first, header.second), "image").max().item<int>(), 123);
  fs::create_directory_symlink(scratch / "private", scratch / "in/link");
  for (const std::string& folder : Strings{"../private", scratch / "private", "link"}) {
    for (const auto& header : headers_for(folder)) {
      EXPECT_THAT(refusal([&] { stored(header.first, header.second); }),
                  HasSubstr("outside its folder"))
          << header.second;
    }
  }
  EXPECT_THAT(refusal([&] { stored("in/a.nhdr", nrrd_naming("-")); }), HasSubstr("outside"));
  for (const char* pattern : {"data/s%d%s.raw 1 2 1", "data/s%d.raw 1 2 0"}) {
    EXPECT_THAT(refusal([&] { stored("in/a.nhdr", nrrd_naming(pattern)); }), HasSubstr("numbered"));
    EXPECT_THAT(refusal([&] { stored("in/a.mhd", meta_naming(pattern)); }), HasSubstr("numbered"));
  }
}

TEST_F(VolumeSafety, SizesAreHeldAgainstTheFileBeforeMemoryIsTaken) {
  const std::string nrrd =
      "NRRD0004\ntype: float\ndimension: 3\nsizes: 800 800 800\nendian: little\nencoding: ";
  const std::string meta = "NDims = 3\nDimSize = 800 800 800\nElementType = MET_FLOAT\n";
  const std::string packed = zipped(voxels);
  const std::string compressed =
      fmt::format("CompressedData = True\nCompressedDataSize = {}\n", packed.size());
  std::string nifti = TestVolume().nifti();
  nifti.replace(42, 6, dicom::bytes_of(std::array<int16_t, 3>{1000, 1000, 1000}));
  nifti.replace(72, 2, 2, '\0');  // A bitpix of 0, which readers pass over.
  const TestVolume huge{.size = {30000, 30000, 1}};
  const dicom::Value fragments{"OB", dicom::item("") + dicom::item(std::string(128, '\0'))};
  std::string overlong = TestVolume().dicom(0);
  overlong.replace(overlong.size() - 28, 4, dicom::bytes_of(uint32_t{2'000'000'000}));
  scratch.write("small.raw", voxels);

  stored("a.nrrd", TestVolume().nrrd());
  const int64_t before = peak_mebibytes();
  for (const auto& file : std::vector<std::pair<std::string, std::string>>{
           {"a.nrrd", nrrd + "raw\n\n"},
           {"b.nrrd", nrrd + "gzip\n\n" + packed},
           {"c.nrrd", nrrd + "ascii\n\n1 2 3\n"},
           {"d.nhdr", nrrd + "raw\ndata file: small.raw\n"},
           {"a.mha", meta + "ElementDataFile = LOCAL\n" + voxels},
           {"b.mha", meta + compressed + "ElementDataFile = LOCAL\n" + packed},
           {"c.mhd", meta + "ElementDataFile = small.raw\n"},
           {"d.mha", "CompressedData = True\nCompressedDataSize = 2000000000\n" +
                         meta_naming("LOCAL") + packed},
           {"e.mha", "BinaryData = False\n" + meta_naming("LOCAL") + "1 2 3\n"},
           {"a.nii", nifti},
           {"b.nii.gz", zipped(nifti)},
           {"a.dcm", dicom::file(dicom::kCt, huge, {{0x7FE00010, {"OW", voxels}}})},
           {"b.dcm", dicom::file(dicom::kCt, huge, {{0x7FE00010, fragments}}, dicom::kRunLength)},
           {"c.dcm", overlong}}) {
    EXPECT_THAT(refusal([&] { stored(file.first, file.second); }),
                AllOf(HasSubstr(file.first), HasSubstr("cut short")));
    ASSERT_LT(peak_mebibytes(), before + 100) << file.first;
  }
}

TEST_F(VolumeSafety, AResultThatLacksAnyByteFailsAndLeavesTheEarlierOne) {
  scratch.write("in/all.raw", voxels);
  for (const auto& [name, bytes] : {std::pair{"in/a.nrrd", TestVolume().nrrd()},
                                    {"in/a.nhdr", nrrd_naming("all.raw")},
                                    {"in/a.mha", meta_naming("LOCAL") + voxels},
                                    {"in/a.mhd", meta_naming("all.raw")},
                                    {"in/a.nii.gz", zipped(TestVolume().nifti())}}) {
    fs::remove_all(scratch / "out");
    Record source = stored(name, bytes);
    source.texts["stem"] = "a";
    const Record prediction{{{"mask", field(source, "image").to(at::kByte)}}, {}};
    Writer writer(session, {{"use", "label_files"}}, yaml("classes: [liver]"), scratch / "out");
    writer.write(source, prediction);
    const auto earlier = results();
    size_t largest = 0;
    for (const auto& [file, contents] : earlier) largest = std::max(largest, contents.size());
    for (size_t room = 0; room < largest; ++room) {
      const std::string message = failure([&] {
        const FileSizeLimit limit(room);
        writer.write(source, prediction);
      });
      ASSERT_THAT(message,
                  HasSubstr(fmt::format("out/{}: cannot write it: File too large", name + 3)))
          << room;
      ASSERT_EQ(results(), earlier) << name << " " << room;
    }
  }
}

}  // namespace
}  // namespace toolkit::test
