#include "host/data/survey.hpp"

#include <set>
#include <unordered_map>

#include <xxhash.h>

#include "host/data/digest.hpp"
#include "host/data/open.hpp"
#include "host/data/prefetcher.hpp"
#include "host/data/transforms.hpp"
#include "host/ops/device.hpp"

namespace toolkit {
namespace {

// What a quick survey reads of each subset, at most.
constexpr int64_t kQuickSamples = 1000;
constexpr int64_t kQuickBytes = int64_t{512} << 20;
constexpr int64_t kMostAdvisedSamples = 5000;

/// A codec, with what toolkit/abi/advice.h tells.
class Adviser : public Instance {
 public:
  /// Null if the recipe's codec gives no advice.
  static std::unique_ptr<Adviser> of(Session& session, const Recipe& recipe,
                                     const Dataset& dataset) {
    if (recipe.at("model").is_null() || recipe.at("codec").is_null()) return nullptr;
    auto adviser = std::make_unique<Adviser>(session, recipe.text("codec.use"));
    if (adviser->table_.advise == nullptr) return nullptr;
    Json description = Model(session, recipe.at("model"), dataset.description()).description();
    adviser->transforms_ = std::make_unique<Transforms>(session, recipe, description);
    adviser->create(recipe.at("codec"), description);
    return adviser;
  }

  Adviser(Session& session, const std::string& name)
      : Instance(session, "codec", name),
        table_(
            extension<tk_advice>(TK_ADVICE_EXTENSION, &tk_advice::advise).value_or(tk_advice{})) {}

  std::vector<Record> labels_of(const Record& source) const {
    std::vector<Record> samples = transforms_->apply(source, {});
    for (Record& sample : samples) std::erase_if(sample.fields, is_dense);
    return samples;
  }

  Json advise(const std::vector<Record>& samples) const {
    Json warnings = Json::array();
    invoke(call(), table_.advise, pointers_to(samples).data(), samples.size(), to_node(warnings));
    return warnings;
  }

 private:
  tk_advice table_;
  std::unique_ptr<Transforms> transforms_;
};

/// What is kept of a sample.
struct SampleFacts {
  std::string fault;  ///< Why it could not be read.
  std::string path;
  std::optional<uint64_t> image_hash;
  std::optional<std::set<int64_t>> classes;
  int64_t bytes = 0;
  std::optional<SampleDigest> digest{};  ///< None if it has a value that no run can train on.
};

std::optional<std::set<int64_t>> classes_in(const Record& sample) {
  if (const Field* labels = sample.find("labels")) {
    const at::Tensor plain = labels->tensor.to(at::kLong).contiguous();
    return std::set(plain.const_data_ptr<int64_t>(),
                    plain.const_data_ptr<int64_t>() + plain.numel());
  }
  const Field* mask = sample.find("mask");
  if (mask == nullptr || mask->tensor.scalar_type() != at::kByte) return std::nullopt;
  const at::Tensor plain = mask->tensor.contiguous();
  std::array<bool, 256> present{};
  for (const uint8_t value : std::span(plain.const_data_ptr<uint8_t>(), plain.numel()))
    present[value] = true;
  std::set<int64_t> classes;
  for (int64_t value = 1; value < std::ssize(present); ++value) {
    if (present[value]) classes.insert(value - 1);
  }
  return classes;
}

SampleFacts facts_of(const Record& sample) {
  SampleFacts facts{"", sample.text("path"), std::nullopt, classes_in(sample), sample.bytes()};
  if (const Field* image = sample.image()) {
    const at::Tensor plain = image->tensor.contiguous();
    facts.image_hash = XXH3_64bits_withSeed(plain.const_data_ptr(), plain.nbytes(), plain.size(-1));
  }
  const auto is_finite = [](const Field& field) {
    return !field.tensor.is_floating_point() || field.tensor.isfinite().all().item<bool>();
  };
  if (std::ranges::all_of(sample.fields, is_finite)) facts.digest = digest_of(sample);
  return facts;
}

class Survey {
 public:
  enum class Depth : uint8_t { kQuick, kFull };
  struct Part {
    const Subset& samples;
    std::string title;      ///< As "the split 'val'".
    bool trained = false;   ///< The codec is asked about it.
    bool separate = false;  ///< It should share no file with another such part.
  };

  Survey(Session& session, const Recipe& recipe, const Dataset& dataset, Depth depth,
         SampleCheck check = {})
      : session_(session),
        recipe_(recipe),
        dataset_(dataset),
        quick_(depth == Depth::kQuick),
        adviser_(Adviser::of(session, recipe, dataset)),
        check_(std::move(check)) {}

  /// Returns the digests of the samples that it read.
  Json add(const Part& part) {
    const std::vector<int64_t> read = read_samples(part);
    report_absent_classes(part, read);
    report_duplicates(part, read);
    Json digests = Json::array();
    for (const int64_t position : read) {
      if (const auto& digest = facts_[part.samples.names[position]].digest)
        digests.push_back({position, digest->image, digest->labels});
    }
    return digests;
  }

  int64_t findings() const { return findings_; }

 private:
  struct Holder {
    std::string title;
    bool separate;
    std::string name;
  };

  void warn(const std::string& message) {
    ++findings_;
    const std::string path = recipe_.text("data.path");
    session_.add_problem({false, path.empty() ? dataset_.info().name : path, message});
  }

  std::pair<SampleFacts, std::vector<Record>> read_sample(const Part& part, int64_t position,
                                                          bool advised) const {
    Record sample;
    try {
      sample = dataset_.get(part.samples.split, part.samples.indices[position]);
    } catch (const InputError& error) {
      return {{error.what(), "", std::nullopt, std::nullopt}, {}};
    }
    if (check_) check_(sample, position);
    return {facts_of(sample), advised ? adviser_->labels_of(sample) : std::vector<Record>()};
  }

  /// Returns the positions whose facts are known, in order. Splits overlap, so each is read once.
  std::vector<int64_t> read_samples(const Part& part) {
    const Subset& samples = part.samples;
    std::vector<int64_t> known;
    std::vector<int64_t> wanted;
    for (int64_t i = 0; i < samples.size() && !(quick_ && std::ssize(wanted) == kQuickSamples);
         ++i) {
      const int64_t position = (RandomKey() / "survey").permuted(i, samples.size());
      (facts_.contains(samples.names[position]) ? known : wanted).push_back(position);
    }
    const int64_t workers = worker_count(recipe_);
    const int64_t count = std::ssize(wanted);
    Prefetcher<std::pair<SampleFacts, std::vector<Record>>> loader(
        [&](int64_t i) {
          return read_sample(part, wanted[i], adviser_ && part.trained && i < kMostAdvisedSamples);
        },
        {.end = count, .workers = workers, .capacity = quick_ ? workers : 4 * workers + 1});
    std::vector<Record> advised;
    int64_t bytes = 0;
    for (int64_t i = 0; i < count && !(quick_ && bytes >= kQuickBytes); ++i) {
      session_.throw_if_stopped();
      auto [facts, labels] = loader.next();
      bytes += facts.bytes;
      std::ranges::move(labels, std::back_inserter(advised));
      facts_[samples.names[wanted[i]]] = std::move(facts);
      known.push_back(wanted[i]);
      if (!quick_) session_.reporter().progress({"Reading " + samples.split, i + 1, count});
    }
    std::ranges::sort(known);
    for (const int64_t position : known) {
      const std::string& name = samples.names[position];
      if (facts_[name].fault.empty()) continue;
      session_.add_problem({true, name, facts_[name].fault});
      ++findings_;
    }
    if (!advised.empty()) {
      for (const Json& warning : adviser_->advise(advised)) warn(to_display(warning));
    }
    return known;
  }

  /// From the samples if all were read, and otherwise from the dataset's own counts, if it has any.
  std::optional<std::set<int64_t>> classes_of(const Part& part, const std::vector<int64_t>& read) {
    std::set<int64_t> present;
    if (std::ssize(read) < part.samples.size()) {
      const Json& counts =
          member(member(dataset_.description(), "class_counts"), part.samples.split);
      if (!counts.is_array()) return std::nullopt;
      for (int64_t label = 0; label < std::ssize(counts); ++label) {
        if (counts[label] != 0) present.insert(label);
      }
      return present;
    }
    bool labelled = false;
    for (const int64_t position : read) {
      const auto& classes = facts_[part.samples.names[position]].classes;
      if (classes) present.insert(classes->begin(), classes->end());
      labelled = labelled || classes.has_value();
    }
    return labelled ? std::optional(present) : std::nullopt;
  }

  void report_absent_classes(const Part& part, const std::vector<int64_t>& read) {
    const std::optional<std::set<int64_t>> present = classes_of(part, read);
    if (!present) return;
    const Json& classes = member(dataset_.description(), "classes");
    Strings absent;
    for (int64_t label = 0; label < std::ssize(classes); ++label) {
      if (!present->contains(label)) absent.push_back(to_display(classes[label]));
    }
    if (absent.empty()) return;
    warn(fmt::format("{} has nothing of {} of the {} classes: {}", part.title, absent.size(),
                     classes.size(), join_some(absent, quick_ ? 5 : 100)));
  }

  void report_duplicates(const Part& part, const std::vector<int64_t>& read) {
    std::map<std::string, Strings> shared;  // By the other part's title.
    std::set<uint64_t> seen;
    for (const int64_t position : read) {
      const std::string& name = part.samples.names[position];
      const SampleFacts& facts = facts_[name];
      if (!facts.image_hash || !seen.insert(*facts.image_hash).second) continue;
      const auto [entry, is_new] =
          holders_.try_emplace(*facts.image_hash, Holder{part.title, part.separate, name});
      const Holder& first = entry->second;
      const bool same_file =
          first.name == name || (!facts.path.empty() && facts_[first.name].path == facts.path);
      // A split such as "trainval" is meant to hold the files of others.
      if (is_new || (same_file && !(first.separate && part.separate))) continue;
      shared[first.title].push_back(same_file ? name : fmt::format("{} = {}", first.name, name));
    }
    for (const auto& [other, names] : shared) {
      warn(fmt::format("{} and {} have {} identical image{}, so scores will be too high: {}", other,
                       part.title, names.size(), names.size() == 1 ? "" : "s",
                       join_some(names, quick_ ? 2 : 100)));
    }
  }

  Session& session_;
  const Recipe& recipe_;
  const Dataset& dataset_;
  bool quick_;
  int64_t findings_ = 0;
  std::unique_ptr<Adviser> adviser_;
  SampleCheck check_;
  std::unordered_map<std::string, SampleFacts> facts_;  ///< By the sample's name.
  std::unordered_map<uint64_t, Holder> holders_;        ///< Who had each image first.
};

std::string title_of(const std::string& split) { return fmt::format("the split '{}'", split); }

}  // namespace

void survey_all(Session& session, const Recipe& recipe, const Dataset& dataset,
                const SampleCheck& check) {
  const Strings separate{recipe.text("data.train_split"), "val", "test"};
  const auto rank = [&](const std::string& split) {
    return std::ranges::find(separate, split) - separate.begin();
  };
  Strings splits = dataset.splits();
  std::ranges::stable_sort(splits, {}, rank);
  Survey survey(session, recipe, dataset, Survey::Depth::kFull, check);
  for (const std::string& split : splits) {
    survey.add({whole_split(dataset, split), title_of(split), rank(split) == 0,
                rank(split) < std::ssize(separate)});
  }
}

Json survey_quickly(Session& session, const Recipe& recipe, const Dataset& dataset,
                    const SplitPlan& plan) {
  // Planning has warned of the files that the two share.
  Survey survey(session, recipe, dataset, Survey::Depth::kQuick);
  const std::string title = title_of(plan.train.split);
  Json contents;
  contents["train"] =
      survey.add({plan.train, plan.held_out ? "the training part of " + title : title, true});
  if (plan.held_out || plan.val.split != plan.train.split) {
    contents["val"] = survey.add(
        {plan.val, plan.held_out ? "the part that is held out" : title_of(plan.val.split)});
  }
  contents["findings"] = survey.findings();
  return contents;
}

Json check_before_training(Session& session, const Recipe& recipe, const Dataset& dataset,
                           const SplitPlan& plan, int64_t flaws) {
  if (recipe.text("data.path").empty()) return {};
  Json contents = survey_quickly(session, recipe, dataset, plan);
  flaws += report_problems(session, recipe.get<bool>("data.skip_bad"));
  contents["flaws"] = flaws - contents["findings"].get<int64_t>();
  contents.erase("findings");
  return contents;
}

}  // namespace toolkit
