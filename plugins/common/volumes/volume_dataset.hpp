// What the datasets of volumes share: they only find their files.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "common/masks/labels.hpp"

namespace common {

struct VolumeCase {
  fs::path name;                 ///< Below the dataset's folder.
  std::string stem;              ///< For the files that are written for it.
  std::vector<fs::path> images;  ///< Their channels are joined.
  /// Either one file of all classes, or a file for each class that is annotated.
  fs::path labels{};
  std::map<std::string, fs::path> structures{};
  /// Or else this sets "mask" and "annotated", for labels that are no volume.
  std::function<void(const Labels& labels, tk::Record& sample)> add_labels{};
};

using VolumeSplits = std::map<std::string, std::vector<VolumeCase>>;

/// By name, such that case 9 comes before case 10.
void sort_cases(std::vector<VolumeCase>& cases);

class VolumeDataset {
 public:
  void get(const std::string& split, int64_t index, tk::Record& sample) const;
  std::string name(const std::string& split, int64_t index) const {
    return splits_.at(split).at(index).name.string();
  }

 protected:
  explicit VolumeDataset(const tk::Setup& setup);

  /// Describes the dataset, with statistics from some training cases unless a trained network has
  /// given them. `modalities` are the channels', such as "CT", where they are known. The option
  /// "test_last" moves cases from "train" to "test".
  void index(const tk::Setup& setup, VolumeSplits splits, Labels labels,
             const std::vector<std::string>& modalities = {});

 private:
  void read_case(const VolumeCase& entry, tk::Record& sample) const;
  void join_structures(const VolumeCase& entry, tk::Record& sample) const;
  void survey(const tk::Setup& setup, const std::vector<std::string>& modalities);

  VolumeSplits splits_;
  Labels labels_;
  bool segment_names_;
  int64_t channels_ = 0;
};

}  // namespace common
