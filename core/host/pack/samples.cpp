#include "host/pack/samples.hpp"

#include <array>

#include "host/data/file_ties.hpp"
#include "host/data/fingerprint.hpp"
#include "host/data/pack_index.hpp"
#include "host/data/prefetcher.hpp"
#include "host/data/splits.hpp"
#include "host/ops/device.hpp"
#include "host/recipe/places.hpp"
#include "host/record/npy.hpp"
#include "host/storage/staging.hpp"

namespace toolkit {
namespace {

/// Reading a sample reads all that share its key.
constexpr size_t kMostSharingAKey = 64;

constexpr std::array kRoleNames{"plain",     "image",   "mask",       "boxes",
                                "keypoints", "heatmap", "per_object", "object_masks"};
constexpr std::array kBatchingNames{"none", "stack", "pad", "ragged"};

struct EncodedSample {
  std::string name;
  std::optional<Member> file;   ///< The source's own bytes, if a field is just what they decode to.
  std::vector<Member> members;  ///< Its JSON, and its other fields.
  std::vector<fs::path> read;
  std::string checksum;
  Json ties;
};

/// WebDataset takes suffixes in lower case, and a tar header has room for 100 letters.
std::string plain_suffix(const std::string& text) {
  std::string suffix = lowercase(text.substr(0, 60));
  std::ranges::replace_if(
      suffix, [](unsigned char c) { return c > 127 || std::isalnum(c) == 0; }, '_');
  return suffix;
}

/// The file that the sample was read from, if its reader makes the same image of it from memory.
std::optional<Member> own_file(Session& session, const Record& sample) try {
  const fs::path path = sample.text("path");
  const Field* image = sample.find("image");
  if (image == nullptr || !path.has_extension() || !fs::is_regular_file(path)) return std::nullopt;
  Member file{plain_suffix(path.extension().string().substr(1)), read_bytes(path)};
  const std::string name = "sample." + file.suffix;
  const Record decoded =
      session.read({sizeof(tk_source), name.c_str(), file.bytes.data(), file.bytes.size()});
  const Field* again = decoded.find("image");
  const bool same =
      again != nullptr && again->tensor.dtype() == image->tensor.dtype() &&
      again->tensor.sizes() == image->tensor.sizes() &&
      bytes_of(again->tensor.contiguous()) == bytes_of(image->tensor.cpu().contiguous());
  return same && file.suffix != "json" ? std::optional(std::move(file)) : std::nullopt;
} catch (const Cancelled&) {
  throw;
} catch (const Error&) {
  return std::nullopt;  // Some readers take only files.
}

Member array_member(const Field& field, const std::vector<Member>& others) {
  const at::Tensor values = field.tensor.cpu().contiguous();
  std::string bytes = npy_header(values);
  if (bytes.size() + values.nbytes() > kMostPackedBytes)
    throw InputError("the field '{}' takes over 4 GiB, too much to pack", field.name);
  bytes += bytes_of(values);
  std::string stem = plain_suffix(field.name);
  const auto is_taken = [&](const Member& other) { return other.suffix.starts_with(stem + "."); };
  if (stem.empty() || std::ranges::any_of(others, is_taken))
    stem += fmt::format("-{}", others.size());
  if (is_dense(field) || field.role == TK_ROLE_OBJECT_MASKS) return {stem + ".npy.gz", gzip(bytes)};
  return {stem + ".npy", std::move(bytes)};
}

EncodedSample encode_sample(Session& session, Record sample, const std::string& name) {
  EncodedSample encoded;
  encoded.name = sample.texts["name"] = name;
  encoded.file = own_file(session, sample);
  Json texts = Json::object();
  for (const auto& [key, text] : sample.texts) {
    // Paths are of this machine.
    if (key == "path" || key == "mask_path") {
      encoded.read.emplace_back(text);
    } else {
      texts[key] = lossless(text);
    }
  }
  Json fields = Json::array();
  for (const Field& field : sample.fields) {
    Json entry{{"name", field.name},
               {"role", kRoleNames.at(field.role)},
               {"batching", kBatchingNames.at(field.batching)},
               {"shape", field.tensor.sizes().vec()}};
    if (encoded.file && field.name == "image") {
      entry["file"] = encoded.file->suffix;
    } else {
      encoded.members.push_back(array_member(field, encoded.members));
      entry["dtype"] = npy_type(field.tensor);
      entry["array"] = encoded.members.back().suffix;
    }
    fields.push_back(std::move(entry));
  }
  encoded.members.insert(encoded.members.begin(),
                         {"json", to_text({{"texts", hide_paths(texts)}, {"fields", fields}})});
  std::string checksums = encoded.file ? checksum_of(encoded.file->bytes) : "";
  for (const Member& member : encoded.members) checksums += checksum_of(member.bytes);
  encoded.checksum = checksum_of(checksums);
  return encoded;
}

/// A dataset may name its samples by their paths, which are of this machine.
Subset with_relative_names(Subset samples, const fs::path& anchor) {
  for (std::string& name : samples.names) {
    if (!name.starts_with('/')) continue;
    const fs::path way = fs::path(name).lexically_relative(anchor);
    name = way.empty() || *way.begin() == ".." ? to_display(hide_paths(name)) : way.string();
  }
  return samples;
}

/// For each sample of `splits`, the ties that it has to others, or null. A number stands for each
/// key, since that may be a patient's tag.
std::vector<Json> numbered_ties(const FileTies& ties, const std::vector<Subset>& splits) {
  Strings names;
  for (const Subset& split : splits)
    names.insert(names.end(), split.names.begin(), split.names.end());
  std::vector<Json> numbered(names.size());
  for (const auto& [list, keys] :
       {std::pair{"groups", &ties.groups}, {"tags", &ties.tags}, {"copies", &ties.copies}}) {
    std::map<std::string_view, size_t> first;
    std::set<size_t> shared;
    for (size_t i = 0; i < names.size(); ++i) {
      const size_t number = first.try_emplace((*keys)[i], i).first->second;
      if (!(*keys)[i].empty() && names[number] != names[i]) shared.insert(number);
    }
    for (size_t i = 0; i < names.size(); ++i) {
      if (const size_t number = first[(*keys)[i]]; shared.contains(number))
        numbered[i][list] = number;
    }
  }
  return numbered;
}

/// Stores a file once where WebDataset's layout allows it: samples of one file that follow each
/// other, as the people in a photo do, share a key, and a split that only repeats samples of
/// earlier ones has no shards.
class SampleStore {
 public:
  explicit SampleStore(ShardWriter& writer) : writer_(writer) {}

  void begin(const Subset& split) {
    split_ = split.split;
    repeats_ = std::ranges::all_of(split.names,
                                   [&](const std::string& name) { return stored_.contains(name); });
  }

  void add(EncodedSample sample) {
    if (repeats_ && stored_.at(sample.name).checksum == sample.checksum) {
      flush();
      list(sample, stored_.at(sample.name));
      return;
    }
    const auto shares_file = [](const std::optional<Member>& a, const std::optional<Member>& b) {
      return a && b && a->suffix == b->suffix && a->bytes == b->bytes;
    };
    if (!waiting_.empty() &&
        (waiting_.size() == kMostSharingAKey || sample.read != waiting_[0].read ||
         !shares_file(waiting_[0].file, sample.file))) {
      flush();
    }
    if (!waiting_.empty()) sample.file.reset();
    waiting_.push_back(std::move(sample));
  }

  void flush() {
    if (waiting_.empty()) return;
    std::vector<Member> members;
    if (std::optional<Member>& file = waiting_[0].file) members.push_back(std::move(*file));
    for (size_t part = 0; part < waiting_.size(); ++part) {
      for (Member& member : waiting_[part].members) {
        if (part > 0) member.suffix = fmt::format("{}.{}", part, member.suffix);
        members.push_back(std::move(member));
      }
    }
    const ShardPlace place = writer_.add(split_, members);
    for (size_t part = 0; part < waiting_.size(); ++part) {
      const Stored stored{place, part, waiting_[part].checksum};
      stored_.emplace(waiting_[part].name, stored);
      list(waiting_[part], stored);
    }
    waiting_.clear();
  }

  std::string take_lines() { return std::move(lines_); }

 private:
  struct Stored {
    ShardPlace place;
    size_t part;
    std::string checksum;
  };

  void list(const EncodedSample& sample, const Stored& stored) {
    const ShardPlace& place = stored.place;
    Json line = Json::array({split_, lossless(sample.name), place.shard, place.offset, place.bytes,
                             place.checksum, stored.part});
    if (!sample.ties.is_null()) line.push_back(sample.ties);
    lines_ += to_text(line);
    lines_ += '\n';
  }

  ShardWriter& writer_;
  std::string split_;
  bool repeats_ = false;
  std::vector<EncodedSample> waiting_;
  std::map<std::string, Stored> stored_;
  std::string lines_;
};

}  // namespace

PackedSamples pack_samples(Session& session, const Recipe& recipe, const Dataset& dataset,
                           ShardWriter& writer) {
  PackedSamples packed{dataset.description()["splits"], {}, {}};
  const int64_t workers = worker_count(recipe);
  const bool skip_bad = recipe.get<bool>("data.skip_bad");
  // These come first, so that they have shards of their own.
  Strings splits = dataset.splits();
  for (const char* first : {"test", "val", "train"})
    std::ranges::stable_partition(splits, [&](const std::string& name) { return name == first; });

  const fs::path anchor = anchor_of(staged(session, recipe.text("data.path")));
  std::vector<Subset> subsets;
  subsets.reserve(splits.size());
  for (const std::string& split : splits) subsets.push_back(whole_split(dataset, split));
  const std::vector<Json> ties = numbered_ties(find_file_ties(dataset, recipe, subsets), subsets);
  auto next_ties = ties.begin();

  SampleStore store(writer);
  for (const Subset& subset : subsets) {
    const std::string& split = subset.split;
    const Subset samples = with_relative_names(subset, anchor);
    Prefetcher<std::optional<EncodedSample>> encoded(
        [&](int64_t i) -> std::optional<EncodedSample> {
          const std::optional<Record> sample = load_sample(session, dataset, samples, i, skip_bad);
          return sample ? std::optional(encode_sample(session, *sample, samples.names[i]))
                        : std::nullopt;
        },
        {.end = samples.size(), .workers = workers, .capacity = 2 * workers + 1});
    store.begin(samples);
    int64_t count = 0;
    for (int64_t i = 0; i < samples.size(); ++i, ++next_ties) {
      session.throw_if_stopped();
      if (std::optional<EncodedSample> sample = encoded.next()) {
        for (const fs::path& file : sample->read)
          packed.folders.insert(fs::is_directory(file) ? file : file.parent_path());
        sample->ties = *next_ties;
        store.add(std::move(*sample));
        ++count;
      }
      session.reporter().progress({"Packing " + split, i + 1, samples.size()});
    }
    store.flush();
    if (count != samples.size()) packed.splits[split] = {{"samples", count}};
  }
  packed.lines = store.take_lines();
  return packed;
}

}  // namespace toolkit
