#include "host/pack/identity.hpp"

#include <memory>
#include <set>

#include "host/data/digest.hpp"
#include "host/data/name_ties.hpp"
#include "host/data/pack_index.hpp"

namespace toolkit {
namespace {

constexpr size_t kSamplesCompared = 16;

struct NamedSample {
  std::string name;
  std::string split;
  int64_t index;

  std::string file_name() const { return fs::path(name).filename(); }
};

std::vector<NamedSample> all_samples(const Dataset& dataset) {
  std::vector<NamedSample> samples;
  for (const std::string& split : dataset.splits()) {
    for (int64_t i = 0; i < dataset.size(split); ++i)
      samples.push_back({dataset.name(split, i), split, i});
  }
  return samples;
}

std::unique_ptr<Dataset> open_if_whole(Session& session, const fs::path& folder) try {
  return std::make_unique<Dataset>(session, Json{{"use", kPackedFormat}}, folder, Json::object());
} catch (const InputError&) {
  return nullptr;
}

std::optional<SampleDigest> digest_if_whole(const Dataset& dataset, const NamedSample& sample) try {
  Record record = dataset.get(sample.split, sample.index);
  // Shards may have been packed without them.
  std::erase_if(record.fields, [](const Field& own) { return own.role == TK_ROLE_OBJECT_MASKS; });
  return digest_of(record);
} catch (const InputError&) {
  return std::nullopt;
}

}  // namespace

bool shares_names(const fs::path& folder, const Dataset& dataset) {
  const std::unique_ptr<Dataset> packed = open_if_whole(dataset.session(), folder);
  if (!packed) return true;
  std::set<std::string> names;
  for (const NamedSample& sample : all_samples(*packed))
    names.insert(source_name(sample.file_name()));
  return names.empty() || std::ranges::any_of(all_samples(dataset), [&](const NamedSample& sample) {
           return names.contains(source_name(sample.file_name()));
         });
}

bool shares_samples(const fs::path& folder, const Dataset& dataset) {
  const std::unique_ptr<Dataset> packed = open_if_whole(dataset.session(), folder);
  if (!packed) return false;
  const std::vector<NamedSample> earlier = all_samples(*packed);
  const std::vector<NamedSample> current = all_samples(dataset);
  const size_t count = std::min(kSamplesCompared, earlier.size());
  size_t shared = 0;
  for (size_t i = 0; i < count; ++i) {
    const NamedSample& wanted = earlier[i * earlier.size() / count];
    auto found = std::ranges::find(current, wanted.name, &NamedSample::name);
    // It may have gone to another split's folder.
    if (found == current.end())
      found = std::ranges::find(current, wanted.file_name(), &NamedSample::file_name);
    if (found == current.end()) continue;
    const std::optional<SampleDigest> digest = digest_if_whole(*packed, wanted);
    shared += digest && digest == digest_if_whole(dataset, *found) ? 1 : 0;
  }
  return 2 * shared >= count;
}

}  // namespace toolkit
