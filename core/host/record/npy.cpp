#include "host/record/npy.hpp"

#include <array>

#include <ATen/ops/empty.h>

#include "host/base/error.hpp"
#include "host/base/shape.hpp"
#include "host/base/text.hpp"
#include "host/record/pixels.hpp"

namespace toolkit {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

using TypeCode = std::pair<std::string_view, at::ScalarType>;
constexpr std::array<TypeCode, 10> kTypes{{
    {"b1", at::kBool},
    {"u1", at::kByte},
    {"i1", at::kChar},
    {"u2", at::kUInt16},
    {"i2", at::kShort},
    {"i4", at::kInt},
    {"i8", at::kLong},
    {"f2", at::kHalf},
    {"f4", at::kFloat},
    {"f8", at::kDouble},
}};

[[noreturn]] void refuse(const fs::path& path, const std::string& reason) {
  throw InputError("{}: not a readable .npy file: {}", path.string(), reason);
}

/// In the header's Python dict, the text of `key`'s value between those two characters.
std::string value_of(const fs::path& path, std::string_view header, const std::string& key,
                     char open, char close) {
  const size_t colon = header.find(':', header.find("'" + key + "'"));
  const size_t start = header.find(open, colon);
  const size_t end = start == std::string_view::npos ? start : header.find(close, start + 1);
  if (end == std::string_view::npos) refuse(path, fmt::format("its header has no '{}'", key));
  return std::string(trim(header.substr(start + 1, end - start - 1)));
}

at::Tensor parse_npy(const fs::path& path, std::string_view bytes) {
  if (!bytes.starts_with(kMagic) || bytes.size() < 12) refuse(path, "it does not begin as one");
  const size_t length_bytes = bytes[6] == 1 ? 2 : 4;
  size_t length = 0;
  std::copy_n(bytes.data() + 8, length_bytes, reinterpret_cast<char*>(&length));
  const size_t start = 8 + length_bytes + length;
  if (start > bytes.size()) refuse(path, "it is cut short");
  const std::string_view header = bytes.substr(8 + length_bytes, length);

  const std::string code = value_of(path, header, "descr", '\'', '\'');
  const auto* const type =
      std::ranges::find(kTypes, code.empty() ? "" : code.substr(1), &TypeCode::first);
  if (type == kTypes.end()) refuse(path, fmt::format("its type '{}' is not a plain number", code));
  const auto width = static_cast<int64_t>(c10::elementSize(type->second));

  std::vector<int64_t> shape;
  for (const std::string& part : split(value_of(path, header, "shape", '(', ')'), ',')) {
    if (!part.empty()) shape.push_back(parse_int(part).value_or(-1));
  }
  const int64_t size = element_count(shape).value_or(-1) * width;
  if (size < 0) refuse(path, "its shape is not valid");
  if (static_cast<uint64_t>(size) > bytes.size() - start) refuse(path, "it is cut short");

  const bool column_major = value_of(path, header, "fortran_order", ':', ',') == "True";
  if (column_major) std::ranges::reverse(shape);
  at::Tensor tensor = at::empty(shape, type->second);
  char* const data = static_cast<char*>(tensor.mutable_data_ptr());
  std::copy_n(bytes.data() + start, size, data);
  for (int64_t at = 0; code[0] == '>' && at < size; at += width)
    std::reverse(data + at, data + at + width);
  if (!column_major) return tensor;
  for (int64_t i = 0; i < tensor.dim(); ++i) shape[i] = tensor.dim() - 1 - i;
  return tensor.permute(shape);
}

}  // namespace

at::Tensor read_npy(const fs::path& path) { return parse_npy(path, read_bytes(path)); }

Record read_npy_image(const tk_source& source) {
  at::Tensor image =
      source.bytes == nullptr
          ? read_npy(source.path)
          : parse_npy(source.path, {static_cast<const char*>(source.bytes), source.byte_count});
  if (image.dim() < 2 || image.dim() > 4 || image.numel() == 0) {
    throw InputError("{}: its shape is {}, and not [y, x], [z, y, x] or [channels, z, y, x]",
                     source.path, c10::str(image.sizes()));
  }
  if (image.dim() < 4) image = image.unsqueeze(0);
  if (image.dtype() != at::kShort && image.dtype() != at::kByte)
    image = image.to(image.dtype() == at::kBool ? at::kByte : at::kFloat);
  // In an image, but not in a volume, NaN stands for missing data.
  if (image.dim() == 4 && image.is_floating_point() && !image.isfinite().all().item<bool>())
    throw InputError("{}: some of its values are not finite; replace them", source.path);
  return {{image_field(image.contiguous())}, {}};
}

void take_array_for_image(Record& source) {
  const at::Tensor array = source.image()->tensor;
  if (array.dim() != 4 || array.size(0) != 1) return;
  const at::Tensor image = array.size(1) <= array.size(3) ? array[0] : array[0].permute({2, 0, 1});
  source.set(image_field(image.contiguous()));
  mark_unscaled(source);
}

std::string npy_type(const at::Tensor& tensor) {
  const auto* const type = std::ranges::find(kTypes, tensor.scalar_type(), &TypeCode::second);
  if (type == kTypes.end())
    throw Failure("NumPy has no type {}", c10::toString(tensor.scalar_type()));
  return std::string(type->first);
}

std::string npy_header(const at::Tensor& tensor) {
  std::string header =
      fmt::format("{{'descr': '<{}', 'fortran_order': False, 'shape': ({}{}), }}", npy_type(tensor),
                  fmt::join(tensor.sizes(), ", "), tensor.dim() == 1 ? "," : "");
  header.resize((header.size() + 10 + 64) / 64 * 64 - 10, ' ');  // The data is aligned to 64 bytes.
  header.back() = '\n';
  return std::string(kMagic) +
         std::string{1, 0, static_cast<char>(header.size()),
                     static_cast<char>(header.size() >> 8)} +
         header;
}

void write_npy(const fs::path& path, const at::Tensor& tensor) {
  const std::string header = npy_header(tensor);
  AtomicFile file(path);
  file.temporary().write(header);
  file.temporary().write(bytes_of(tensor.detach().cpu().contiguous()));
  file.commit();
}

}  // namespace toolkit
