#include "host/weights/checkpoint.hpp"

#include <regex>

#include <xxhash.h>

#include "host/base/error.hpp"
#include "host/recipe/migration.hpp"
#include "host/recipe/places.hpp"
#include "host/recipe/schema.hpp"
#include "host/weights/pytorch.hpp"

namespace toolkit {
namespace {

constexpr int64_t kFormat = 1;
constexpr const char* kFormatKey = "toolkit.format";
constexpr const char* kChecksumKey = "toolkit.checksum";
constexpr const char* kRecipeKey = "toolkit.recipe";
constexpr const char* kDescriptionKey = "toolkit.description";
constexpr const char* kProgressKey = "toolkit.progress";
constexpr std::string_view kCalibrationPrefix = "calibration/";

std::string member_prefix(size_t member) { return fmt::format("member/{}/", member + 2); }

void take_members(Checkpoint& checkpoint) {
  while (true) {
    const std::string prefix = member_prefix(checkpoint.members.size());
    Tensors member;
    for (const auto& [name, tensor] : checkpoint.model) {
      if (auto found = checkpoint.training.extract(prefix + name)) member[name] = found.mapped();
    }
    if (member.empty()) return;
    checkpoint.members.push_back(std::move(member));
  }
}

/// Covers what we read and nothing else, so another program may add metadata or reorder the file.
std::string checksum(const Safetensors& contents) {
  uint64_t hash = 0;
  const auto add = [&](std::string_view bytes) {
    hash = XXH3_64bits_withSeed(bytes.data(), bytes.size(), hash);
  };
  for (const char* key : {kFormatKey, kRecipeKey, kDescriptionKey, kProgressKey}) {
    const auto found = contents.metadata.find(key);
    add(found != contents.metadata.end() ? found->second : "");
  }
  for (const auto& [name, tensor] : contents.tensors) {
    add(name);
    add(type_name(tensor));
    add(fmt::format("{}", fmt::join(tensor.sizes(), ",")));
    add(bytes_of(tensor.cpu().contiguous()));
  }
  return fmt::format("xxh3:{:016x}", hash);
}

/// Nothing if a name lacks the prefix that DataParallel, DistributedDataParallel, AveragedModel or
/// GPipe put on every name.
std::optional<Tensors> without_outer_wrapper(const Tensors& tensors) {
  const std::regex prefix(R"(^(module|partitions\.\d{1,9})\.)");
  Tensors bare;
  for (const auto& [name, tensor] : tensors) {
    if (name == "n_averaged") continue;  // AveragedModel's own.
    std::smatch match;
    if (!std::regex_search(name, match, prefix) || !bare.emplace(match.suffix(), tensor).second)
      return std::nullopt;
  }
  return bare.empty() ? std::nullopt : std::optional(bare);
}

/// Under the names that the module had before it was wrapped, in any nesting. torch.compile, FSDP
/// and activation checkpointing may also wrap a part of it.
Tensors unwrapped(Tensors tensors) {
  const Strings wrappers{"_orig_mod", "_fsdp_wrapped_module", "_checkpoint_wrapped_module"};
  Tensors bare;
  for (const auto& [name, tensor] : tensors) {
    std::string own = "." + name;
    for (const std::string& wrapper : wrappers) {
      const std::string part = "." + wrapper + ".";
      for (size_t at = own.find(part); at != std::string::npos; at = own.find(part, at))
        own.erase(at, part.size() - 1);
    }
    bare[own.substr(1)] = tensor;
  }
  if (bare.size() != tensors.size()) return tensors;
  while (std::optional<Tensors> inner = without_outer_wrapper(bare)) bare = std::move(*inner);
  return bare;
}

}  // namespace

void save_checkpoint(const fs::path& path, const Checkpoint& checkpoint) {
  Safetensors contents{checkpoint.model,
                       {{"format", "pt"},
                        {kFormatKey, std::to_string(kFormat)},
                        {kRecipeKey, to_text(hide_paths(checkpoint.recipe))},
                        {kDescriptionKey, to_text(checkpoint.description)},
                        {kProgressKey, to_text(checkpoint.progress)}}};
  contents.tensors.insert(checkpoint.training.begin(), checkpoint.training.end());
  for (size_t member = 0; member < checkpoint.members.size(); ++member) {
    for (const auto& [name, tensor] : checkpoint.members[member])
      contents.tensors[member_prefix(member) + name] = tensor;
  }
  for (const auto& [name, tensor] : checkpoint.calibration)
    contents.tensors[std::string(kCalibrationPrefix) + name] = tensor;
  contents.metadata[kChecksumKey] = checksum(contents);
  write_safetensors(path, contents);
}

Checkpoint load_checkpoint_or_weights(const fs::path& path) {
  Safetensors contents =
      is_pytorch_file(path) ? Safetensors{read_pytorch_file(path), {}} : read_safetensors(path);
  Checkpoint checkpoint;
  // Either key marks it, since the other may be what is damaged.
  if (!contents.metadata.contains(kFormatKey) && !contents.metadata.contains(kChecksumKey)) {
    checkpoint.model = unwrapped(std::move(contents.tensors));
    return checkpoint;
  }
  if (parse_int(contents.metadata[kFormatKey]).value_or(0) > kFormat) {
    throw InputError("{}: its format is {}, and this toolkit reads up to {}; upgrade the toolkit",
                     path.string(), contents.metadata[kFormatKey], kFormat);
  }
  if (checksum(contents) != contents.metadata[kChecksumKey]) {
    throw InputError("{}: the file is damaged, as its checksum does not match; use another copy",
                     path.string());
  }
  // No run stores these keys, and they can name a host to connect to.
  checkpoint.recipe =
      without_keys(migrate_with_weights(parse_json(contents.metadata[kRecipeKey], path), path),
                   Trait::kTransient);
  checkpoint.description = parse_json(contents.metadata[kDescriptionKey], path);
  checkpoint.progress = parse_json(contents.metadata[kProgressKey], path);
  for (auto& [name, tensor] : contents.tensors) {
    if (name.starts_with(kCalibrationPrefix)) {
      checkpoint.calibration[name.substr(kCalibrationPrefix.size())] = tensor;
    } else {
      (name.find('/') == std::string::npos ? checkpoint.model : checkpoint.training)[name] = tensor;
    }
  }
  take_members(checkpoint);
  return checkpoint;
}

Tensors load_weights_with_notes(const fs::path& path, Json& notes) {
  return is_pytorch_file(path) ? unwrapped(read_pytorch_file(path, &notes))
                               : load_checkpoint_or_weights(path).model;
}

Checkpoint load_checkpoint(const fs::path& path) {
  Checkpoint checkpoint = load_checkpoint_or_weights(path);
  if (checkpoint.recipe.is_null()) {
    throw InputError("{}: it holds weights but no recipe; use --plugin NAME --weights FILE",
                     path.string());
  }
  return checkpoint;
}

}  // namespace toolkit
