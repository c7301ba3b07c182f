#include <boost/algorithm/string/join.hpp>

#include "sample.hpp"
#include "toolkit/sdk.hpp"

namespace {

using shards::Json;

void write(const Json& value, const tk::NodeWriter& node) {
  if (value.is_object()) {
    for (const auto& [key, child] : value.items()) write(child, node[key]);
  } else if (value.is_array()) {
    node.assign(std::vector<bool>());
    for (const Json& child : value) write(child, node.append());
  } else if (value.is_string()) {
    node.assign(value.get<std::string>());
  } else if (value.is_boolean()) {
    node.assign(value.get<bool>());
  } else if (value.is_number_integer()) {
    node.assign(value.get<int64_t>());
  } else if (value.is_number()) {
    node.assign(value.get<double>());
  }
}

std::string listed(const std::vector<std::string>& names) { return boost::join(names, ","); }

class Shards {
 public:
  static bool recognize(const std::string& path) {
    std::error_code unreadable;
    return shards::fs::is_regular_file(shards::fs::path(path) / shards::kIndexFile, unreadable);
  }

  explicit Shards(const tk::Setup& setup) {
    index_ = shards::read_index(common::data_path(setup.path));
    shards::reading([&] { return setup.path + "/" + shards::kIndexFile; },
                    [&] { describe(setup); });
  }

  void get(const std::string& split, int64_t index, tk::Record& sample) const {
    const shards::Entry& entry = index_.splits.at(split).at(index);
    read_sample(index_.shards[entry.shard], entry, sample);
  }

  std::string name(const std::string& split, int64_t index) const {
    return index_.splits.at(split).at(index).name;
  }

 private:
  /// What a checkpoint or the recipe has settled stays, if the samples can serve for it.
  void describe(const tk::Setup& setup) const {
    const Json& packed = index_.description;
    const auto wanted = setup.description["classes"].list<std::string>();
    const auto classes = packed.value("classes", std::vector<std::string>());
    if (!wanted.empty() && wanted != classes) {
      throw tk::BadInput(setup.path, ": it was packed with the classes ", listed(classes),
                         "; pack its source again, with --set data.classes=", listed(wanted));
    }
    const auto joints = setup.description["skeleton"]["names"].list<std::string>();
    if (!joints.empty() && packed.contains("skeleton") &&
        packed["skeleton"].at("names").size() != joints.size()) {
      throw tk::BadInput(setup.path, ": it was packed with ", packed["skeleton"]["names"].size(),
                         " joints, but the network has ", joints.size());
    }
    if (!joints.empty() && packed.contains("skeleton") && packed["skeleton"]["names"] != joints) {
      throw tk::BadInput(setup.path, ": it was packed with the joints ",
                         listed(packed["skeleton"]["names"]), ", but the network has ",
                         listed(joints),
                         "; pack its source again, with --set dataset.skeleton=FILE");
    }
    for (const auto& [key, value] : packed.items()) {
      if (!setup.description[key]) write(value, setup.describe[key]);
    }
    // Pretrained weights bring the statistics of their images, but not those of these labels.
    for (const char* key : {"label_values", "ignore"}) {
      if (!setup.description["statistics"][key] && packed.contains("statistics") &&
          packed["statistics"].contains(key))
        write(packed["statistics"][key], setup.describe["statistics"][key]);
    }
    if (index_.has_ties) describe_ties(setup);
  }

  void describe_ties(const tk::Setup& setup) const {
    for (const auto& [split, entries] : index_.splits) {
      for (size_t i = 0; i < shards::kTieLists.size(); ++i) {
        const tk::NodeWriter list = setup.describe["splits"][split][shards::kTieLists[i]];
        list.assign(std::vector<bool>());
        for (const shards::Entry& entry : entries) list.append().assign(entry.ties[i]);
      }
    }
  }

  shards::Index index_;
};

}  // namespace

TK_PLUGIN(tk::dataset<Shards>("shards"))
