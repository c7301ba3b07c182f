#include "common/poses/skeleton.hpp"

#include <cmath>
#include <numeric>
#include <set>

#include "built_in_skeletons.hpp"
#include "common/files/yaml_file.hpp"
#include "common/poses/joint_names.hpp"

namespace common {
namespace {

/// About the mean of COCO's.
constexpr double kUsualSigma = 0.067;
constexpr size_t kLongestName = 200;

void require_valid(const Skeleton& skeleton, const std::string& origin) {
  const auto require = [&](bool holds, const char* rule) {
    if (!holds) throw tk::BadInput(origin, ": ", rule);
  };
  const auto is_joint = [&](int64_t joint) { return joint >= 0 && joint < skeleton.size(); };
  require(skeleton.size() > 0, "a skeleton needs 'names'");
  require(skeleton.sigmas.empty() || skeleton.sigmas.size() == skeleton.names.size(),
          "'sigmas' must have one number for each name");
  require(std::ranges::all_of(skeleton.sigmas, [](double sigma) { return sigma > 0; }),
          "'sigmas' must be positive");
  require(std::ranges::all_of(skeleton.upper_body, is_joint),
          "'upper_body' must count joints from 0");
  std::set<int64_t> paired;
  for (const auto& [a, b] : skeleton.flip_pairs) {
    require(is_joint(a) && is_joint(b) && paired.insert(a).second && paired.insert(b).second,
            "'flip_pairs' must count joints from 0, and have each at most once");
  }
  for (const auto& [a, b] : skeleton.limbs)
    require(is_joint(a) && is_joint(b), "'limbs' must count joints from 0");
}

/// Reads the values of a skeleton's file, with numbers however they are spelled.
struct Reader {
  const std::string& origin;

  void require(bool holds, const YAML::Node& node, const char* what) const {
    if (!holds) throw tk::BadInput(place_of(origin, node), ": this must be ", what);
  }
  void operator()(const YAML::Node& node, std::string& name) const {
    require(node.IsScalar() && node.Scalar().size() <= kLongestName, node, "a joint's name");
    name = trim(node.Scalar());
  }
  void operator()(const YAML::Node& node, double& number) const {
    number = parse_number(node.Scalar()).value_or(NAN);
    require(!std::isnan(number), node, "a number");
  }
  void operator()(const YAML::Node& node, int64_t& whole) const {
    const double number = parse_number(node.Scalar()).value_or(NAN);
    require(number == std::trunc(number) && std::abs(number) < 1e9, node, "a whole number");
    whole = std::llround(number);
  }
  void operator()(const YAML::Node& node, std::array<int64_t, 2>& pair) const {
    require(node.IsSequence() && node.size() == 2, node, "a pair of joints");
    for (size_t i = 0; i < 2; ++i) (*this)(node[i], pair[i]);
  }
  template <class T>
  void operator()(const YAML::Node& node, std::vector<T>& list) const {
    require(node.IsSequence() || node.IsNull(), node, "a list");
    for (const YAML::Node& item : node) (*this)(item, list.emplace_back());
  }
};

/// Names that show no pair may still hide one, as those of another language would.
void pair_by_names(Skeleton& skeleton) {
  skeleton.flip_pairs = side_pairs(skeleton.names);
  skeleton.mirrors = !skeleton.flip_pairs.empty();
  const std::vector<int64_t> mirrored = skeleton.mirrored();
  for (int64_t joint = 0; joint < skeleton.size(); ++joint) {
    if (mirrored[joint] == joint && names_a_side(skeleton.names[joint])) skeleton.mirrors = false;
  }
}

Skeleton parse_skeleton(const YAML::Node& root, const std::string& origin) {
  Skeleton skeleton;
  for (const auto& entry : root) {
    const std::string& key = entry.first.Scalar();
    const auto take = [&](const char* name, auto& member) {
      if (key == name) Reader{origin}(entry.second, member);
      return key == name;
    };
    if (!(take("names", skeleton.names) || take("flip_pairs", skeleton.flip_pairs) ||
          take("limbs", skeleton.limbs) || take("sigmas", skeleton.sigmas) ||
          take("upper_body", skeleton.upper_body) ||
          take("annotated_joints", skeleton.annotated_joints) ||
          take("least_visibility", skeleton.least_visibility))) {
      throw tk::BadInput(
          place_of(origin, entry.first), ": '", key,
          "' is unknown; a skeleton has names, flip_pairs, limbs, sigmas and upper_body");
    }
  }
  require_valid(skeleton, origin);
  if (!root["flip_pairs"]) pair_by_names(skeleton);
  return skeleton;
}

Skeleton::Pairs pairs_of(const tk::Node& list) {
  Skeleton::Pairs pairs;
  for (size_t i = 0; i < list.size(); ++i)
    pairs.push_back({list.at(i).at(0).as<int64_t>(), list.at(i).at(1).as<int64_t>()});
  return pairs;
}

}  // namespace

Skeleton Skeleton::load(const std::string& source) {
  std::string known;
  for (const auto& [name, text] : kBuiltInSkeletons) {
    if (source == name) return parse_skeleton(YAML::Load(text), name);
    known += tk::concat(" ", name);
  }
  if (!fs::exists(source))
    throw tk::BadInput(source, ": no such file, and the built-in skeletons are:", known);
  return parse_skeleton(read_yaml_map(source), source);
}

Skeleton Skeleton::join(const std::vector<Skeleton>& parts) {
  Skeleton whole = parts.at(0);
  if (whole.sigmas.empty()) whole.sigmas = of_names(whole.names).sigmas;
  for (size_t i = 1; i < parts.size(); ++i) {
    const int64_t first = whole.size();
    whole.mirrors = whole.mirrors && parts[i].mirrors;
    whole.names.insert(whole.names.end(), parts[i].names.begin(), parts[i].names.end());
    for (const auto& [a, b] : parts[i].flip_pairs)
      whole.flip_pairs.push_back({first + a, first + b});
    for (const int64_t joint : parts[i].upper_body) whole.upper_body.push_back(first + joint);
    for (const auto& [a, b] : parts[i].limbs) whole.limbs.push_back({first + a, first + b});
  }
  return whole;
}

std::optional<Skeleton> Skeleton::built_in(const std::vector<std::string>& names, int64_t joints) {
  for (const auto& [name, text] : kBuiltInSkeletons) {
    Skeleton skeleton = parse_skeleton(YAML::Load(text), name);
    if (names.empty() ? joints == skeleton.size() || joints == skeleton.annotated_joints
                      : names == skeleton.names)
      return skeleton;
  }
  return std::nullopt;
}

Skeleton Skeleton::of_names(std::vector<std::string> names) {
  Skeleton skeleton{std::move(names)};
  skeleton.sigmas.assign(skeleton.names.size(), kUsualSigma);
  pair_by_names(skeleton);
  for (const auto& [name, text] : kBuiltInSkeletons) {
    const Skeleton known = parse_skeleton(YAML::Load(text), name);
    const JointOrder order = find_joints(skeleton.names, known.names);
    if (known.sigmas.empty() || std::ranges::count(order, -1) != 0) continue;
    for (int64_t joint = 0; joint < skeleton.size(); ++joint) {
      skeleton.sigmas[joint] = known.sigmas[order[joint]];
      if (std::ranges::count(known.upper_body, order[joint]) != 0)
        skeleton.upper_body.push_back(joint);
    }
    break;
  }
  return skeleton;
}

Skeleton Skeleton::from(const tk::Node& description) {
  const tk::Node node = description["skeleton"];
  if (!node) throw tk::BadInput("it needs poses, and the data has none; try --dataset coco_poses");
  return {node["names"].list<std::string>(),
          pairs_of(node["flip_pairs"]),
          pairs_of(node["limbs"]),
          node["sigmas"].list<double>(),
          node["upper_body"].list<int64_t>(),
          node["annotated_joints"].as<int64_t>(),
          node["least_visibility"].as<double>(),
          !node["mirrors"] || node["mirrors"].as<bool>()};
}

void Skeleton::describe(const tk::NodeWriter& description) const {
  const tk::NodeWriter node = description["skeleton"];
  node.set("names", names);
  node.set("flip_pairs", flip_pairs);
  node.set("limbs", limbs);
  node.set("sigmas", sigmas);
  node.set("upper_body", upper_body);
  node.set("annotated_joints", annotated_joints);
  node.set("least_visibility", least_visibility);
  if (!mirrors) node.set("mirrors", false);
}

std::vector<int64_t> Skeleton::mirrored() const {
  std::vector<int64_t> order(names.size());
  std::iota(order.begin(), order.end(), 0);
  for (const auto& [a, b] : flip_pairs) std::swap(order[a], order[b]);
  return order;
}

}  // namespace common
