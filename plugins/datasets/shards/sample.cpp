#include "sample.hpp"

#include <array>
#include <fstream>
#include <memory>
#include <ranges>

#include <archive.h>
#include <archive_entry.h>
#include <zlib.h>

namespace shards {
namespace {

constexpr size_t kMostAxes = 16;
/// A .npy file's mark and version, before the two bytes that give its header's length.
constexpr std::string_view kNpyStart("\x93NUMPY\x01\x00", 8);
constexpr uint64_t kMostNpyHeader = kNpyStart.size() + 2 + UINT16_MAX;
/// No data can be deflated by more.
constexpr uint64_t kMostExpansion = 1032;

/// In the order of the ABI's numbers.
constexpr std::array kRoles{"plain",     "image",   "mask",       "boxes",
                            "keypoints", "heatmap", "per_object", "object_masks"};
constexpr std::array kBatchings{"none", "stack", "pad", "ragged"};
constexpr std::array<std::pair<std::string_view, tk_dtype>, 10> kTypes{{{"b1", TK_BOOL},
                                                                        {"u1", TK_UINT8},
                                                                        {"i1", TK_INT8},
                                                                        {"u2", TK_UINT16},
                                                                        {"i2", TK_INT16},
                                                                        {"i4", TK_INT32},
                                                                        {"i8", TK_INT64},
                                                                        {"f2", TK_FLOAT16},
                                                                        {"f4", TK_FLOAT32},
                                                                        {"f8", TK_FLOAT64}}};

/// The files of one key, by what follows it in their names.
using Members = std::map<std::string, std::string>;

Members untar(const std::string& bytes) {
  const std::unique_ptr<archive, decltype(&archive_read_free)> tar(archive_read_new(),
                                                                   archive_read_free);
  archive_read_support_format_tar(tar.get());
  int status = archive_read_open_memory(tar.get(), bytes.data(), bytes.size());
  Members members;
  uint64_t left = bytes.size();
  archive_entry* entry = nullptr;
  while (status == ARCHIVE_OK) {
    status = archive_read_next_header(tar.get(), &entry);
    if (status == ARCHIVE_EOF) return members;
    if (status != ARCHIVE_OK || archive_entry_pathname(entry) == nullptr) break;
    const std::string name = archive_entry_pathname(entry);
    const auto size = static_cast<uint64_t>(archive_entry_size(entry));
    if (size > left) break;
    left -= size;
    std::string& contents = members[name.substr(name.find('.') + 1)];
    contents.resize(size);
    if (archive_read_data(tar.get(), contents.data(), size) != std::ssize(contents)) break;
  }
  throw Flaw("it is not a whole tar record");
}

const std::string& find(const Members& members, const std::string& suffix) {
  const auto found = members.find(suffix);
  if (found == members.end()) throw Flaw("it lacks its file .", suffix);
  return found->second;
}

std::string gunzip(const std::string& packed, uint64_t most) {
  std::string bytes(std::min({most, kMostExpansion * packed.size(), kMostSampleBytes}), '\0');
  constexpr int kGzipWindow = 15 + 16;
  z_stream stream{};
  if (inflateInit2(&stream, kGzipWindow) != Z_OK) throw std::bad_alloc();
  stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(packed.data()));
  stream.avail_in = packed.size();
  stream.next_out = reinterpret_cast<Bytef*>(bytes.data());
  stream.avail_out = bytes.size();
  const int status = inflate(&stream, Z_FINISH);
  bytes.resize(stream.total_out);
  inflateEnd(&stream);
  if (status != Z_STREAM_END) throw Flaw("an array is not gzip data of the size that is described");
  return bytes;
}

tk::Shape to_shape(const Json& list) {
  if (!list.is_array() || list.size() > kMostAxes)
    throw Flaw("a shape is not a list of at most ", kMostAxes, " sizes");
  tk::Shape shape;
  uint64_t count = 1;  // Without the axes of size 0, which must not hide how large the others are.
  for (const Json& item : list) {
    const uint64_t size = to_count(item);
    if (size > kMostSampleBytes / count) throw Flaw("a field is over 4 GiB");
    count *= std::max<uint64_t>(size, 1);
    shape.push_back(static_cast<int64_t>(size));
  }
  return shape;
}

tk::Tensor to_tensor(const std::string& stored, bool is_gzip, const std::string& code,
                     const tk::Shape& shape) {
  const auto* const type = std::ranges::find(kTypes, code, [](const auto& t) { return t.first; });
  if (type == kTypes.end()) throw Flaw("a field has an unknown type");
  uint64_t size = code[1] - '0';
  for (const int64_t axis : shape) size *= axis;
  if (size > kMostSampleBytes) throw Flaw("a field is over 4 GiB");

  const std::string inflated = is_gzip ? gunzip(stored, kMostNpyHeader + size) : "";
  std::string_view npy = is_gzip ? inflated : stored;
  const auto byte = [&](size_t at) { return static_cast<unsigned char>(npy[at]); };
  if (!npy.starts_with(kNpyStart) || npy.size() < 10 ||
      npy.size() != 10 + byte(8) + 256 * byte(9) + size) {
    throw Flaw("an array is not a .npy file of the size that is described");
  }
  npy.remove_prefix(npy.size() - size);
  if (type->second == TK_BOOL && std::ranges::any_of(npy, [](unsigned char b) { return b > 1; }))
    throw Flaw("an array of booleans holds other values");

  tk_tensor* tensor = nullptr;
  void* data = nullptr;
  tk::check(tk::host().tensor->create(tk::context(), type->second, shape.data(), shape.size(),
                                      &tensor, &data));
  std::ranges::copy(npy, static_cast<char*>(data));
  return tk::Tensor::adopt(tensor);
}

template <class Names>
int32_t position_in(const Names& names, const std::string& name) {
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) throw Flaw("a field has an unknown role or batching rule");
  return static_cast<int32_t>(found - names.begin());
}

/// `prefix` begins the names of this sample's own files. A reader's texts go to `sample`.
tk::Tensor decode(const Json& field, const Members& members, const std::string& prefix,
                  const std::string& place, tk::Record& sample) {
  const tk::Shape shape = to_shape(field.at("shape"));
  if (field.contains("array")) {
    const std::string suffix = field.at("array");
    return to_tensor(find(members, prefix + suffix), suffix.ends_with(".gz"), field.at("dtype"),
                     shape);
  }
  const std::string suffix = field.at("file");
  sample.read(place + "." + suffix, find(members, suffix));
  tk::Tensor image = sample["image"];
  // Its bands are not compared: the file is whole, even if fewer were read of it at that time.
  const tk::Shape found = image.shape();
  if (!std::ranges::equal(found | std::views::drop(1), shape | std::views::drop(1)))
    throw Flaw("its image has another size than when it was packed");
  return image;
}

}  // namespace

void read_sample(const fs::path& shard, const Entry& entry, tk::Record& sample) {
  // No file has this path, so no writer takes it for a source to copy a header from.
  const std::string place = tk::concat(shard.string(), "@", entry.offset);
  reading([&] { return tk::concat(shard.string(), ", at the sample ", entry.name); },
          [&] {
            std::string bytes(entry.bytes, '\0');
            if (!std::ifstream(shard, std::ios::binary)
                     .seekg(static_cast<std::streamoff>(entry.offset))
                     .read(bytes.data(), std::ssize(bytes))) {
              throw Flaw("the shard is gone or cannot be read");
            }
            if (checksum_of(bytes) != entry.checksum)
              throw Flaw("the shard is damaged, as a checksum does not match");

            const Members members = untar(bytes);
            const std::string prefix = entry.part == 0 ? "" : tk::concat(entry.part, ".");
            const Json record = parse_json(find(members, prefix + "json"));
            for (const Json& field : record.at("fields")) {
              sample.set(field.at("name"), decode(field, members, prefix, place, sample),
                         position_in(kRoles, field.at("role")),
                         position_in(kBatchings, field.at("batching")));
            }
            for (const auto& [key, text] : record.at("texts").items())
              sample.set_text(key, to_string(text));
          });
  sample.set_text("path", place);
}

}  // namespace shards
