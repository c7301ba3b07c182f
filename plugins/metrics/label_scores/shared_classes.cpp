#include "shared_classes.hpp"

#include "common/dicom/references.hpp"
#include "common/dicom/structure_masks.hpp"
#include "common/files/names.hpp"
#include "toolkit/sdk/ops.hpp"

namespace label_scores {
namespace {

using common::LabelClass;
using common::Labels;

/// What the files of one side hold.
struct Inventory {
  std::vector<fs::path> volumes;
  bool has_objects = false;
  std::set<int64_t> values;    ///< In the volumes, but 0.
  Labels drawn;                ///< The structures, and the volumes' named segments.
  Labels declared;             ///< The structures, and the empty ones too.
  bool is_renumbered = false;  ///< A structure has another number in some file.

  Inventory(const LabelPairs& pairs, fs::path common::ScoredPair::* side) {
    for (const common::ScoredPair& pair : pairs.files) {
      tk::throw_if_cancelled();
      common::dicom::is_dicom_file(pair.*side) ? add_object(pair.*side)
                                               : volumes.push_back(pair.*side);
    }
  }

  void read_volumes() {
    for (const fs::path& file : volumes) {
      tk::throw_if_cancelled();
      tk::Record record;
      record.read(file);
      const std::vector<common::Segment> segments = common::segments_of(record);
      for (const common::Segment& segment : segments) {
        if (!common::is_mere_number(segment.name)) add_named(drawn, segment.name, segment.value);
      }
      const tk::Tensor image = record["image"];
      values.merge(common::label_values(segments.empty() ? image : reshape(image, {1, -1}), file));
    }
    values.erase(0);
  }

 private:
  void add_named(Labels& list, const std::string& name, int64_t number) {
    const size_t id = class_named(list.classes, name);
    if (id == 0) list.classes.push_back({name, number});
    if (id != 0 && list.classes[id - 1].value != number) is_renumbered = true;
  }

  void add_object(const fs::path& file) {
    has_objects = true;
    const common::dicom::LabelObject object = common::dicom::read_label_object(file);
    for (const common::dicom::Structure* structure : default_structures(object))
      add_named(drawn, structure->name, structure->number);
    for (const common::dicom::Structure& structure : object.structures)
      add_named(declared, structure.name, structure.number);
  }
};

std::set<int64_t> values_of(const Labels& labels) {
  std::set<int64_t> values;
  for (const LabelClass& entry : labels.classes) values.insert(entry.value.value_or(0));
  return values;
}

Labels true_classes(const Inventory& truth, const std::optional<Labels>& listed,
                    const LabelPairs& pairs, const common::MaskHints& hints) {
  if (!truth.volumes.empty() && (listed || !truth.has_objects))
    return volume_labels(hints, pairs.root, truth.volumes);
  if (listed && listed->classes[0].value) return *listed;
  if (!truth.volumes.empty()) {
    throw tk::BadInput(truth.volumes[0].string(), ": other true labels are RTSTRUCT or SEG files; ",
                       "list the classes in ", (pairs.root / "classes.txt").string());
  }
  if (!listed && truth.drawn.classes.empty())
    throw tk::BadInput(pairs.files[0].truth.string(),
                       ": it holds no structure with a closed contour");
  return Labels::of_values({}, (listed ? *listed : truth.drawn).names(), std::nullopt, pairs.root);
}

[[noreturn]] void refuse_unnamed(const Labels& named, const LabelPairs& pairs) {
  throw tk::BadInput(pairs.files[0].truth.string(), ": one side names its structures (",
                     common::some_of(named.names()), "), and the other has only values; say which ",
                     "is which in ", (pairs.root / "classes.txt").string(),
                     ", with lines of VALUE NAME");
}

/// True structures against predicted values: by their numbers, if those are just the values.
void match_predicted_values(const Inventory& truth, const Inventory& found, const LabelPairs& pairs,
                            Labels& predicted) {
  if (found.values.empty()) return;
  if (truth.is_renumbered ||
      (found.values != values_of(truth.declared) && found.values != values_of(truth.drawn)))
    refuse_unnamed(truth.drawn, pairs);
  tk::log(TK_INFO, "Taking the predictions' values for the numbers of the true structures");
  predicted = truth.drawn;
}

/// True values against predicted structures, likewise.
void match_true_values(const Inventory& found, const LabelPairs& pairs, Labels& predicted) {
  if (found.drawn.classes.empty()) return;
  if (found.is_renumbered || values_of(predicted) != values_of(found.declared))
    refuse_unnamed(found.drawn, pairs);
  tk::log(TK_INFO, "Taking the true values for the numbers of the predicted structures");
  for (LabelClass& entry : predicted.classes)
    entry.name = std::ranges::find(found.declared.classes, entry.value, &LabelClass::value)->name;
}

/// One class on each side is the same class. Two mere values are not, nor two names in volumes.
bool match_lone_class(const Inventory& truth, const Inventory& found, Labels& predicted) {
  const bool is_named = !found.drawn.classes.empty();
  if (predicted.classes.size() != 1 ||
      (is_named ? found.drawn.classes.size() : found.values.size()) != 1)
    return false;
  LabelClass& own = predicted.classes[0];
  const bool has_name = !common::is_mere_number(own.name);
  if (!truth.has_objects && !found.has_objects && has_name == is_named) return false;
  const LabelClass other =
      is_named ? found.drawn.classes[0] : LabelClass{own.name, *found.values.begin()};
  if (class_named(found.declared.classes, own.name) != 0) return true;
  if (has_name && class_named(predicted.classes, other.name) == 0) {
    tk::log(TK_WARNING, tk::concat("the predicted '", other.name, "' is scored as '", own.name,
                                   "', since each is the only structure of its side"));
  }
  own = other;
  return true;
}

void warn_of_unpredicted(const Inventory& found, const Labels& predicted, const LabelPairs& pairs) {
  std::vector<std::string> absent = predicted.names();
  std::erase_if(absent, [&](const std::string& name) {
    return class_named(found.drawn.classes, name) != 0 ||
           class_named(found.declared.classes, name) != 0;
  });
  if (absent.empty()) return;
  tk::log(TK_WARNING, tk::concat("no predicted structure is named ", common::some_of(absent),
                                 "; to leave a class out, list the others in ",
                                 (pairs.root / "classes.txt").string()));
}

}  // namespace

void add_predicted_values(const std::set<int64_t>& values, Labels& labels) {
  for (const int64_t value : values) {
    const bool is_new =
        std::ranges::count(labels.classes, std::optional(value), &LabelClass::value) == 0;
    if (is_new && value > 0 && value != labels.ignore &&
        labels.classes.size() + 1 < common::kIgnored)
      labels.classes.push_back({tk::concat("class_", value), value});
  }
}

SharedClasses shared_classes(const LabelPairs& pairs, const common::MaskHints& hints) {
  const Inventory truth(pairs, &common::ScoredPair::truth);
  Inventory found(pairs, &common::ScoredPair::prediction);
  const std::optional<Labels> listed = Labels::listed_in(pairs.root);
  Labels own = true_classes(truth, listed, pairs, hints);
  const bool has_values = listed && listed->classes[0].value;
  if (has_values || !hints.classes.empty() || (listed && own.classes.size() > 1)) return {own, own};

  found.read_volumes();
  if (own.ignore) found.values.erase(*own.ignore);
  Labels predicted = own;
  // A list may have chosen one of several structures, of which a lone prediction may be another.
  const bool may_be_lone = !listed || found.drawn.classes.empty() || !truth.has_objects;
  if ((may_be_lone && match_lone_class(truth, found, predicted)) || listed) return {own, predicted};
  if (!truth.has_objects && !found.has_objects) {
    add_predicted_values(found.values, own);
    return {own, own};
  }
  const auto is_unmatched_value = [&](const std::string& name) {
    return common::is_mere_number(name) && class_named(found.declared.classes, name) == 0;
  };
  if (!found.has_objects && found.drawn.classes.empty()) {
    match_predicted_values(truth, found, pairs, predicted);
  } else if (!truth.has_objects && std::ranges::all_of(own.names(), is_unmatched_value)) {
    match_true_values(found, pairs, predicted);
  } else {
    warn_of_unpredicted(found, predicted, pairs);
  }
  return {own, predicted};
}

}  // namespace label_scores
