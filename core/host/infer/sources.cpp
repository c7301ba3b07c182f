#include "host/infer/sources.hpp"

#include <set>

#include <ATen/ops/cat.h>

#include "host/plugin/claims.hpp"
#include "host/plugin/kinds.hpp"
#include "host/record/npy.hpp"
#include "host/record/pixels.hpp"

namespace toolkit {
namespace {

bool share_grid(const Record& a, const Record& b) {
  if (a.image() == nullptr || b.image() == nullptr ||
      a.image()->tensor.sizes() != b.image()->tensor.sizes()) {
    return false;
  }
  if (a.find("to_world") == nullptr || b.find("to_world") == nullptr) return true;
  for (const Field* first : {a.find("to_world"), a.find("to_scanner")}) {
    for (const Field* second : {b.find("to_world"), b.find("to_scanner")}) {
      if (first != nullptr && second != nullptr &&
          first->tensor.allclose(second->tensor, 1e-4, 1e-3))
        return true;
    }
  }
  return false;
}

}  // namespace

Sources::Sources(Session& session, std::vector<InputFile> files, Json description)
    : session_(session),
      files_(std::move(files)),
      description_(std::move(description)),
      channel_suffixes_(description_.value("channel_suffixes", Strings())) {
  std::set<fs::path> later_channels;
  for (const InputFile& file : files_) {
    const std::vector<fs::path> channels = channel_files(file.path);
    later_channels.insert(channels.begin() + 1, channels.end());
  }
  std::erase_if(files_, [&](const InputFile& file) { return later_channels.contains(file.path); });
}

FileFilter Sources::readable(const Session& session, const Json& description) {
  const int axes = description.value("axes", 2);
  // Beside ordinary photos, an array is more likely a cache or a result than an input.
  const bool arrays =
      axes == 3 || description.contains("pixel_range") || description.value("channels", 3) != 3;
  return [&session, axes, arrays](const fs::path& file) {
    if (lowercase(file).ends_with(kArraySuffix)) return arrays ? Use::kAlone : Use::kNone;
    const Claim claim = claim_of(session.registry(), file);
    if (claim.reader == nullptr || claim.reader->axes != axes) return Use::kNone;
    if (is_beside_series(*claim.reader, file)) return Use::kNone;
    return claim.in_series ? Use::kWithFolder : Use::kAlone;
  };
}

std::string Sources::suffix_of(const fs::path& file) const {
  const Claim claim = claim_of(session_.registry(), file);
  const std::string name = file.string();
  return claim.reader == nullptr ? file.extension().string()
                                 : name.substr(name.size() - claim.suffix_length);
}

std::vector<fs::path> Sources::channel_files(const fs::path& file) const {
  if (channel_suffixes_.empty()) return {file};
  const std::string name = file.string();
  const std::string suffix = suffix_of(file);
  const std::string ending = channel_suffixes_.front() + suffix;
  if (!name.ends_with(ending)) return {file};
  std::vector<fs::path> files;
  files.reserve(channel_suffixes_.size());
  for (const std::string& channel : channel_suffixes_)
    files.emplace_back(
        fmt::format("{}{}{}", name.substr(0, name.size() - ending.size()), channel, suffix));
  return files;
}

Record Sources::read(int64_t index) const {
  const InputFile& file = files_[index];
  Record source = session_.read(source_at(file.path.c_str()));
  std::string stem = file.name.string();
  stem.resize(stem.size() - suffix_of(file.path).size());

  if (const std::vector<fs::path> channels = channel_files(file.path); channels.size() > 1) {
    std::vector<at::Tensor> images;
    for (const fs::path& path : channels) {
      const Record channel = images.empty() ? source : session_.read(source_at(path.c_str()));
      if (!share_grid(source, channel)) {
        throw InputError("{}: it is on another grid than {}; resample one onto the other",
                         path.string(), file.path.string());
      }
      images.push_back(channel.image()->tensor);
    }
    source.set({source.image()->name, at::cat(images), TK_ROLE_IMAGE, TK_BATCH_STACK});
  }
  if (!channel_suffixes_.empty() && stem.ends_with(channel_suffixes_.front()))
    stem.resize(stem.size() - channel_suffixes_.front().size());
  if (description_.value("axes", 2) == 2 && lowercase(file.path).ends_with(kArraySuffix))
    take_array_for_image(source);
  fit_pixels(session_, source, description_);
  require_fit(source, description_);
  source.texts["name"] = file.name.string();
  source.texts["stem"] = stem;
  return source;
}

bool Sources::is_video(int64_t index) const {
  const ComponentInfo* reader = claim_of(session_.registry(), files_[index].path).reader;
  return reader != nullptr && reader->frames;
}

void Sources::read_frames(int64_t index, const std::function<void(Record)>& take) const {
  const InputFile& file = files_[index];
  int64_t count = 0;
  session_.reader_of(file.path).read_each(source_at(file.path.c_str()), [&](Record frame) {
    auto& texts = frame.texts;
    texts["path"] = file.path;
    texts["video"] = file.name;
    texts["name"] = texts["stem"] = fmt::format("{}/{:06}", file.name.string(), count++);
    mark_unscaled(frame);
    fit_pixels(session_, frame, description_);
    require_fit(frame, description_);
    const int64_t total = parse_int(frame.text("frame_count")).value_or(0);
    take(std::move(frame));
    session_.reporter().progress({"Frames of " + file.name.string(), count, total});
  });
}

void require_fit(const Record& source, const Json& description) {
  if (source.image() == nullptr) return;
  const at::Tensor& image = source.image()->tensor;
  if (const int64_t axes = description.value("axes", 2); image.dim() - 1 != axes) {
    throw InputError("{}: it is {}D, but the network is {}D", source.text("path"), image.dim() - 1,
                     axes);
  }
  const int64_t channels = description.value("channels", image.size(0));
  if (channels == image.size(0)) return;
  const Strings suffixes = description.value("channel_suffixes", Strings());
  throw InputError("{}: its channel count is {}, but the network takes {}{}", source.text("path"),
                   image.size(0), channels,
                   suffixes.empty() ? "" : ", from files whose stems end in " + join(suffixes));
}

}  // namespace toolkit
