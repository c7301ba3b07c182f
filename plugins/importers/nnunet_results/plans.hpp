#pragma once

#include <string>

#include "toolkit/sdk.hpp"

namespace nnunet_results {

/// One configuration of a plans.json, with what it inherits.
class Configuration {
 public:
  Configuration(const tk::Node& plans, const std::string& name);

  /// A null node if neither it nor an ancestor has the key.
  tk::Node operator[](const std::string& key) const;

  /// Sets the options of the model nnunet, but for those that the data decides.
  void import_network(const tk::NodeWriter& model) const;

 private:
  std::vector<tk::Node> lineage_;
};

/// What follows the last dot.
std::string class_name(const tk::Node& dotted);

}  // namespace nnunet_results
