#include "ckpt.hpp"

#include <algorithm>
#include <array>
#include <set>
#include <string_view>

#include <boost/crc.hpp>
#include <protozero/pbf_reader.hpp>

#include "common/files/files.hpp"

namespace ckpt {
namespace {

using protozero::pbf_reader;
using protozero::pbf_wire_type;
using protozero::tag_and_type;
using namespace std::string_view_literals;

constexpr uintmax_t kMostBytes = uintmax_t{4} << 30;
constexpr size_t kMostEntries = 10'000;
constexpr size_t kMostDimensions = 8;
constexpr size_t kLongestName = 1000;
constexpr const char* kDamaged = "; it is damaged, so use another copy";

struct Type {
  std::string_view name;
  size_t bytes;
  tk_dtype dtype = 0;  ///< Only of those that are kept.
};

constexpr std::array<Type, 13> kTypes{{{"Float32", 4, TK_FLOAT32},
                                       {"Float16", 2, TK_FLOAT16},
                                       {"BFloat16", 2, TK_BFLOAT16},
                                       {"Float64", 8, TK_FLOAT64},
                                       {"Bool", 1},
                                       {"Int8", 1},
                                       {"Int16", 2},
                                       {"Int32", 4},
                                       {"Int64", 8},
                                       {"UInt8", 1},
                                       {"UInt16", 2},
                                       {"UInt32", 4},
                                       {"UInt64", 8}}};

struct Entry {
  std::string name;
  tk::Shape dims;
  std::string_view type;
  std::vector<std::string_view> pieces;  ///< A large tensor comes in several.
};

std::string_view next_bytes(pbf_reader& reader) {
  const protozero::data_view view = reader.get_view();
  return {view.data(), view.size()};
}

/// For a message, since a damaged file's text can be anything.
std::string printable(std::string_view text) {
  std::string shown(text.substr(0, 100));
  std::ranges::replace_if(shown, [](char letter) { return letter < ' ' || letter > '~'; }, '?');
  return "'" + shown + "'";
}

void refuse_encrypted(std::string_view bytes) {
  // The magic numbers of AES-GCM, AES-CBC and SM4-CBC.
  for (const auto magic : {"\xD8\x5E\x3A\x7F"sv, "\xD9\x5E\x3A\x7F"sv, "\xDA\x5E\x3A\x7F"sv}) {
    if (bytes.starts_with(magic)) {
      throw tk::BadInput(
          "it is encrypted; load it in MindSpore with its dec_key, and save it without one");
    }
  }
}

/// Verifies and drops the ending that crc_check adds: "crc_num", and a number in ten bytes.
std::string_view without_checksum(std::string_view bytes) {
  constexpr std::string_view kMark = "crc_num\0\0\0\0\0\0"sv;
  constexpr size_t kLength = kMark.size() + 4;
  if (bytes.size() < kLength || !bytes.substr(bytes.size() - kLength).starts_with(kMark))
    return bytes;
  uint32_t stated = 0;
  for (const char byte : bytes.substr(bytes.size() - 4))
    stated = stated << 8 | static_cast<unsigned char>(byte);
  bytes.remove_suffix(kLength);
  boost::crc_32_type actual;
  actual.process_bytes(bytes.data(), bytes.size());
  if (actual.checksum() != stated) throw tk::BadInput("its checksum does not match", kDamaged);
  return bytes;
}

void parse_tensor(pbf_reader message, Entry& entry) {
  const auto add_dimension = [&](int64_t size) {
    if (entry.dims.size() == kMostDimensions)
      throw tk::BadInput("a tensor has more than ", kMostDimensions, " dimensions", kDamaged);
    entry.dims.push_back(size);
  };
  while (message.next()) {
    switch (message.tag_and_type()) {
      case tag_and_type(1, pbf_wire_type::varint):
        add_dimension(message.get_int64());
        break;
      case tag_and_type(1, pbf_wire_type::length_delimited):
        for (const int64_t size : message.get_packed_int64()) add_dimension(size);
        break;
      case tag_and_type(2, pbf_wire_type::length_delimited):
        entry.type = next_bytes(message);
        break;
      case tag_and_type(3, pbf_wire_type::length_delimited):
        entry.pieces = {next_bytes(message)};
        break;
      default:
        message.skip();
    }
  }
}

Entry parse_entry(pbf_reader message) {
  Entry entry;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case tag_and_type(1, pbf_wire_type::length_delimited):
        entry.name = next_bytes(message).substr(0, kLongestName + 1);
        break;
      case tag_and_type(2, pbf_wire_type::length_delimited):
        parse_tensor(message.get_message(), entry);
        break;
      default:
        message.skip();
    }
  }
  const auto is_control = [](unsigned char letter) { return letter < ' '; };
  if (entry.name.empty() || entry.name.size() > kLongestName ||
      std::ranges::any_of(entry.name, is_control)) {
    throw tk::BadInput("a tensor is named ", printable(entry.name), kDamaged);
  }
  if (entry.pieces.empty())
    throw tk::BadInput(printable(entry.name), " is no plain tensor; save the file without it");
  return entry;
}

std::vector<Entry> parse_entries(std::string_view bytes) {
  std::vector<Entry> entries;
  std::set<std::string> names;
  try {
    pbf_reader file(bytes.data(), bytes.size());
    for (size_t count = 0; file.next(); ++count) {
      if (file.tag_and_type() != tag_and_type(1, pbf_wire_type::length_delimited))
        throw protozero::invalid_tag_exception();
      if (count == kMostEntries)
        throw tk::BadInput("it has over ", kMostEntries, " tensors, the limit");
      Entry entry = parse_entry(file.get_message());
      if (names.insert(entry.name).second) {
        entries.push_back(std::move(entry));
      } else if (Entry& last = entries.back();
                 last.name == entry.name && last.dims == entry.dims && last.type == entry.type) {
        last.pieces.push_back(entry.pieces.front());
      } else {
        throw tk::BadInput("it has two tensors named ", printable(entry.name), kDamaged);
      }
    }
  } catch (const protozero::exception&) {
    if (!entries.empty()) {
      throw tk::BadInput("it is cut short or damaged after the tensor ",
                         printable(entries.back().name), "; use another copy");
    }
  }
  if (entries.empty())
    throw tk::BadInput("it is no MindSpore checkpoint, or is damaged at its start");
  return entries;
}

/// None for a type that is not kept.
tk::Tensor to_tensor(const Entry& entry) {
  if (entry.type == "str") return {};
  const auto* const type = std::ranges::find(kTypes, entry.type, &Type::name);
  if (type == kTypes.end()) {
    throw tk::BadInput(printable(entry.name), " has the unknown type ", printable(entry.type),
                       "; save it as Float32");
  }
  size_t given = 0;
  for (const std::string_view piece : entry.pieces) given += piece.size();
  // A scalar has the dimensions [0].
  const tk::Shape shape = entry.dims == tk::Shape{0} && given > 0 ? tk::Shape() : entry.dims;
  size_t needed = type->bytes;
  bool valid = true;
  for (const int64_t size : shape)
    valid = valid && size >= 0 && !__builtin_mul_overflow(needed, size, &needed);
  if (!valid || needed != given) {
    throw tk::BadInput("the shape of ", printable(entry.name), " disagrees with its ", given,
                       " bytes", kDamaged);
  }
  if (type->dtype == 0 || given == 0) return {};

  tk_tensor* handle = nullptr;
  void* data = nullptr;
  tk::check(tk::host().tensor->create(tk::context(), type->dtype, shape.data(), shape.size(),
                                      &handle, &data));
  char* next = static_cast<char*>(data);
  for (const std::string_view piece : entry.pieces) next = std::ranges::copy(piece, next).out;
  return tk::Tensor::adopt(handle);
}

}  // namespace

std::vector<NamedTensor> read(const std::string& path) {
  std::error_code unreadable;
  if (const auto size = common::fs::file_size(path, unreadable); !unreadable && size > kMostBytes)
    throw tk::BadInput(path, ": it has ", size, " bytes, and the limit is 4 GiB");
  const std::string bytes = common::read_bytes(path);
  try {
    refuse_encrypted(bytes);
    std::vector<NamedTensor> tensors;
    for (const Entry& entry : parse_entries(without_checksum(bytes))) {
      if (tk::Tensor tensor = to_tensor(entry)) tensors.push_back({entry.name, std::move(tensor)});
    }
    return tensors;
  } catch (const tk::BadInput& error) {
    throw tk::BadInput(path, ": ", error.what());
  }
}

}  // namespace ckpt
