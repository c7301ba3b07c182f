#include "host/weights/safetensors.hpp"

#include <array>
#include <bit>

#include <ATen/ops/empty.h>
#include <fcntl.h>

#include "host/base/error.hpp"
#include "host/base/json.hpp"
#include "host/base/shape.hpp"

namespace toolkit {
namespace {

static_assert(std::endian::native == std::endian::little, "safetensors is little-endian");

constexpr uint64_t kMostHeaderBytes = 100'000'000;  // The format's own limit.
constexpr std::string_view kMetadataKey = "__metadata__";

using TypeName = std::pair<std::string_view, at::ScalarType>;
constexpr std::array<TypeName, 13> kTypes{{
    {"BOOL", at::kBool},
    {"U8", at::kByte},
    {"I8", at::kChar},
    {"U16", at::kUInt16},
    {"I16", at::kShort},
    {"U32", at::kUInt32},
    {"I32", at::kInt},
    {"U64", at::kUInt64},
    {"I64", at::kLong},
    {"F16", at::kHalf},
    {"BF16", at::kBFloat16},
    {"F32", at::kFloat},
    {"F64", at::kDouble},
}};

struct Entry {
  std::string name;
  at::ScalarType dtype;
  std::vector<int64_t> shape;
  uint64_t begin;
  uint64_t end;
};

[[noreturn]] void refuse(const fs::path& path, const std::string& reason) {
  throw InputError("{}: not a readable safetensors file: {}", path.string(), reason);
}

Entry parse_entry(const fs::path& path, const std::string& name, const nlohmann::json& fields) {
  const auto code = fields.at("dtype").get<std::string>();
  const auto* const type = std::ranges::find(kTypes, code, &TypeName::first);
  if (type == kTypes.end()) refuse(path, fmt::format("'{}' has the type {}", name, code));
  const auto& offsets = fields.at("data_offsets");
  Entry entry{name, type->second, fields.at("shape"), offsets.at(0), offsets.at(1)};

  const std::optional<int64_t> count = element_count(entry.shape);
  if (!count || entry.begin > entry.end ||
      *count * c10::elementSize(entry.dtype) != entry.end - entry.begin) {
    refuse(path, fmt::format("the shape and the offsets of '{}' disagree", name));
  }
  return entry;
}

std::string read_header(const File& file) {
  uint64_t length = 0;
  if (file.size() < sizeof(length)) refuse(file.path(), "it is too short");
  file.read(0, &length, sizeof(length));
  if (length > kMostHeaderBytes) refuse(file.path(), "it does not start with a header's length");
  if (length > file.size() - sizeof(length)) refuse(file.path(), "it is cut short");
  std::string header(length, '\0');
  file.read(sizeof(length), header.data(), length);
  return header;
}

}  // namespace

Safetensors read_safetensors(const fs::path& path) {
  const File file(path, O_RDONLY);
  const std::string header = read_header(file);
  const uint64_t data_start = sizeof(uint64_t) + header.size();

  Safetensors contents;
  std::vector<Entry> entries;
  try {
    const auto tree = nlohmann::json::parse(header);
    for (const auto& [name, fields] : tree.items()) {
      if (name != kMetadataKey) {
        entries.push_back(parse_entry(path, name, fields));
      } else if (!fields.is_null()) {
        contents.metadata = fields.get<Metadata>();
      }
    }
  } catch (const nlohmann::json::exception&) {
    refuse(path, "its header is damaged");
  }

  std::ranges::sort(entries, {},
                    [](const Entry& entry) { return std::pair(entry.begin, entry.end); });
  uint64_t end = 0;
  for (const Entry& entry : entries) {
    if (entry.begin != end)
      refuse(path, fmt::format("'{}' overlaps, or follows a gap", entry.name));
    end = entry.end;
  }
  if (end > file.size() - data_start) refuse(path, "it is cut short");

  for (const Entry& entry : entries) {
    const at::Tensor tensor = at::empty(entry.shape, entry.dtype);
    file.read(data_start + entry.begin, tensor.mutable_data_ptr(), tensor.nbytes());
    contents.tensors[entry.name] = tensor;
  }
  return contents;
}

std::string_view type_name(const at::Tensor& tensor) {
  const auto* const type = std::ranges::find(kTypes, tensor.scalar_type(), &TypeName::second);
  if (type == kTypes.end())
    throw Failure("safetensors cannot hold the type {}", c10::toString(tensor.scalar_type()));
  return type->first;
}

void write_safetensors(const fs::path& path, const Safetensors& contents) {
  // Wide types come first, so that every tensor is aligned for a reader that maps the file.
  std::vector<std::pair<std::string, at::Tensor>> ordered(contents.tensors.begin(),
                                                          contents.tensors.end());
  std::ranges::stable_sort(ordered, std::greater(),
                           [](const auto& entry) { return entry.second.element_size(); });

  Json tree = Json::object();
  if (!contents.metadata.empty()) tree[kMetadataKey] = contents.metadata;
  uint64_t offset = 0;
  for (const auto& [name, tensor] : ordered) {
    tree[name] = {{"dtype", type_name(tensor)},
                  {"shape", tensor.sizes().vec()},
                  {"data_offsets", {offset, offset + tensor.nbytes()}}};
    offset += tensor.nbytes();
  }
  std::string header = to_text(tree);
  header.resize((header.size() + 7) / 8 * 8, ' ');
  const auto length = std::bit_cast<std::array<char, 8>>(uint64_t{header.size()});

  AtomicFile file(path);
  file.temporary().write({length.data(), length.size()});
  file.temporary().write(header);
  for (const auto& [name, tensor] : ordered)
    file.temporary().write(bytes_of(tensor.cpu().contiguous()));
  file.commit();
}

}  // namespace toolkit
