// Scans and segmentations in each of DICOM's lossless transfer syntaxes. GDCM encodes them here;
// tests/parity/dicom_peers.py does the same with other encoders.
#include <gdcmImageChangeTransferSyntax.h>
#include <gdcmImageReader.h>
#include <gdcmImplicitDataElement.h>
#include <gdcmWriter.h>

#include "support/clinic_test.hpp"

namespace toolkit::test {
namespace {

class CompressedDicom : public ClinicTest,
                        public ::testing::WithParamInterface<gdcm::TransferSyntax::TSType> {
 protected:
  static std::string encoded(const std::string& bytes, gdcm::TransferSyntax syntax = GetParam()) {
    std::istringstream plain(bytes);
    gdcm::ImageReader reader;
    reader.SetStream(plain);
    EXPECT_TRUE(reader.Read());
    if (syntax.IsEncapsulated()) {
      gdcm::ImageChangeTransferSyntax change;
      change.SetTransferSyntax(syntax);
      change.SetInput(reader.GetImage());
      EXPECT_TRUE(change.Change());
      gdcm::DataElement pixels = change.GetOutput().GetDataElement();
      pixels.SetTag(gdcm::Tag(0x7FE00010));
      pixels.SetVR(gdcm::VR::OB);
      reader.GetFile().GetDataSet().Replace(pixels);
    }
    reader.GetFile().GetHeader().Clear();
    reader.GetFile().GetHeader().SetDataSetTransferSyntax(syntax);
    std::ostringstream packed;
    {
      gdcm::Writer writer;
      writer.SetStream(packed);
      writer.SetFile(reader.GetFile());
      EXPECT_TRUE(writer.Write());
    }
    EXPECT_THAT(packed.str(), HasSubstr(syntax.GetString()));
    return packed.str();
  }
};

TEST_P(CompressedDicom, ASeriesKeepsItsValuesAndPatientAndASegItsVoxels) {
  scan.volume.size = {40, 36, 2};
  scan.volume.value = [](int x, int y, int z) { return x * y % 97 * 31 - 1024 + z; };
  scan.more = {{0x00281052, {"DS", "-10"}}, {0x00281053, {"DS", "2"}}};
  for (const int z : {0, 1})
    scratch.write(fmt::format("data/p1/{}.dcm", z), encoded(scan.slice(z)));
  scan.more.clear();
  clinic::Seg seg{{"a"}, 40, {}, "FRACTIONAL"};
  Numbers values;
  Numbers inside;
  for (const int z : {0, 1}) {
    seg.frames.push_back({1, {0, 0, 1.0 * z}, {}});
    for (int i = 0; i < 40 * 36; ++i) {
      values.push_back(2 * scan.volume.value(i % 40, i / 40, z) - 10);
      inside.push_back(i / 7 % (3 + z) == 0 ? 1 : 0);
      seg.frames.back().pixels.push_back(inside.back() == 1 ? 180 : 20);
    }
  }
  scratch.write("data/p1/seg.dcm", encoded(scan.seg(seg)));
  const Record sample = first_case();
  EXPECT_EQ(numbers(sample, "image"), values);
  EXPECT_EQ(numbers(sample, "mask"), inside);
  EXPECT_EQ(problem_list(), "");

  const std::string slice = scratch / "data/p1/0.dcm";
  const Reader groups(session, {{"use", "dicom_reader"}, {"only_group", true}});
  EXPECT_THAT(groups.read(source_at(slice.c_str())).at(0).text("group"), HasSubstr("SECRET-ID1"));
  const std::string whole = read_bytes(slice);
  for (size_t size = 0; size + 12 < whole.size(); ++size) {
    ASSERT_THAT(refusal([&] { stored("cut.dcm", whole.substr(0, size)); }),
                ::testing::ContainsRegex("cut short|holds no DICOM image"))
        << size;
  }
}

using MislabelledDicom = CompressedDicom;

TEST_F(MislabelledDicom, AFileWithoutTheTypesThatItsSyntaxPromisesIsStillRead) {
  scan.volume.size = {40, 36, 1};
  scan.more[0x00080008] = {"CS", R"(DERIVED\SECONDARY\OTHER)"};
  const std::string whole = encoded(scan.slice(0), gdcm::TransferSyntax::RLELossless);
  std::istringstream typed(whole);
  gdcm::Reader reader;
  reader.SetStream(typed);
  ASSERT_TRUE(reader.Read());
  reader.GetFile().GetDataSet().Remove(gdcm::Tag(0x7FE00010));
  std::ostringstream untyped;
  untyped << whole.substr(0, whole.find(dicom::tag_bytes(0x00080008), 132));
  reader.GetFile().GetDataSet().Write<gdcm::ImplicitDataElement, gdcm::SwapperNoOp>(untyped);
  const std::string pixels = dicom::tag_bytes(0x7FE00010);
  untyped << pixels << whole.substr(whole.find(pixels + "OB") + 8);
  EXPECT_EQ(numbers(stored("a.dcm", untyped.str()), "image"),
            numbers(stored("b.dcm", whole), "image"));
}

INSTANTIATE_TEST_SUITE_P(Syntaxes, CompressedDicom,
                         ::testing::Values(gdcm::TransferSyntax::ExplicitVRLittleEndian,
                                           gdcm::TransferSyntax::ImplicitVRLittleEndian,
                                           gdcm::TransferSyntax::JPEGLosslessProcess14_1,
                                           gdcm::TransferSyntax::JPEGLSLossless,
                                           gdcm::TransferSyntax::JPEG2000Lossless,
                                           gdcm::TransferSyntax::RLELossless,
                                           gdcm::TransferSyntax::DeflatedExplicitVRLittleEndian));

}  // namespace
}  // namespace toolkit::test
