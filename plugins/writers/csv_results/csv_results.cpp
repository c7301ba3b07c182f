#include <iomanip>

#include <boost/algorithm/string/replace.hpp>

#include "common/files/files.hpp"
#include "common/volumes/grid.hpp"
#include "toolkit/sdk.hpp"

namespace {

/// Quoted, and kept from being a formula in a spreadsheet.
std::string cell(std::string text) {
  if (const size_t sign = text.find_first_of("=+-@\t\r");
      sign != std::string::npos && sign == text.find_first_not_of(" \n"))
    text.insert(0, "'");
  if (text.find_first_of(",;\"\n\r\t") == std::string::npos) return text;
  return "\"" + boost::replace_all_copy(text, "\"", "\"\"") + "\"";
}

class CsvResults {
 public:
  explicit CsvResults(const tk::Setup& setup)
      : folder_(setup.path), classes_(setup.description["classes"].list<std::string>()) {}

  void write(const tk::Record& source, const tk::Record& prediction) {
    if (!prediction.has("mask") || prediction["mask"].dtype() != TK_UINT8)
      throw tk::BadInput("it measures masks of classes, and this network predicts none");
    std::array<int64_t, 256> voxels{};
    for (const uint8_t id : prediction["mask"].values<uint8_t>()) {
      if (id != 0) ++voxels[id];
    }
    const std::optional<common::Matrix> world = common::world_of(source);
    for (size_t k = 0; k < classes_.size(); ++k) {
      text_ +=
          tk::concat(cell(source.text("stem")), ",", cell(classes_[k]), ",", voxels.at(k + 1), ",");
      if (world) {
        text_ +=
            tk::concat(std::fixed, std::setprecision(4),
                       static_cast<double>(voxels[k + 1]) * std::abs(world->determinant()) / 1000);
      }
      text_ += "\n";
    }
  }

  void finish() const { common::write_file(folder_ / "volumes.csv", text_); }

 private:
  common::fs::path folder_;
  std::vector<std::string> classes_;
  std::string text_ = "case,class,voxels,millilitres\n";
};

}  // namespace

TK_PLUGIN(tk::writer<CsvResults>("csv"))
