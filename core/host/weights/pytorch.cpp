#include "host/weights/pytorch.hpp"

#include <ATen/ops/empty.h>
#include <fcntl.h>

#include "host/base/error.hpp"
#include "host/base/shape.hpp"
#include "host/weights/pickle.hpp"
#include "host/weights/zip.hpp"

namespace toolkit {
namespace {

using pickle::Kind;
using pickle::Value;

constexpr std::string_view kZipMagic = "PK\x03\x04";
/// The pickled number with which the older format begins, after the protocol and perhaps a frame.
constexpr std::string_view kLegacyMagic = "\x8A\x0A\x6C\xFC\x9C\x46\xF9\x20\x6A\xA8\x50\x19";

/// Flat tensors, by their keys in the file.
using Storages = std::map<std::string, at::Tensor>;

std::string first_bytes(const fs::path& path) {
  const File file(path, O_RDONLY);
  std::string bytes(std::min<uint64_t>(file.size(), 512), '\0');
  file.read(0, bytes.data(), bytes.size());
  return bytes;
}

bool is_tar(const std::string& start) {
  return start.size() > 262 && start.compare(257, 5, "ustar") == 0;
}

/// A persistent id is ("storage", type, key, device, elements[, view]).
const std::string& storage_key(const Value& id) { return id.item(2, Kind::kText).text; }

at::ScalarType storage_type(const Value& id) {
  static const std::map<std::string, at::ScalarType> types{
      {"BoolStorage", at::kBool},   {"ByteStorage", at::kByte},
      {"CharStorage", at::kChar},   {"ShortStorage", at::kShort},
      {"IntStorage", at::kInt},     {"LongStorage", at::kLong},
      {"HalfStorage", at::kHalf},   {"BFloat16Storage", at::kBFloat16},
      {"FloatStorage", at::kFloat}, {"DoubleStorage", at::kDouble}};
  const std::string& name = id.item(1, Kind::kName).text;
  const auto found = types.find(name.substr(name.rfind('.') + 1));
  if (found == types.end()) throw InputError("it has a tensor of the unsupported type {}", name);
  return found->second;
}

at::Tensor to_storage(std::string_view bytes, at::ScalarType type) {
  at::Tensor storage =
      at::empty({static_cast<int64_t>(bytes.size() / c10::elementSize(type))}, type);
  std::copy_n(bytes.begin(), storage.nbytes(), static_cast<char*>(storage.mutable_data_ptr()));
  return storage;
}

/// The call that rebuilds a tensor or a parameter's tensor, or null for anything else.
const Value* as_tensor(const Value* value) {
  if (value->kind == Kind::kCall && value->text.ends_with("._rebuild_parameter")) {
    value = &value->item(0, Kind::kCall);
  }
  const bool rebuilds =
      value->kind == Kind::kCall && value->text.starts_with("torch._utils._rebuild_tensor");
  return rebuilds ? value : nullptr;
}

std::map<std::string, const Value*> find_state_dict(const Value& root) {
  const Value* dict = &root;
  for (int depth = 0; depth < 3; ++depth) {
    for (const char* key :
         {"state_dict", "model_state_dict", "model", "weight", "network_weights"}) {
      const Value* inner = dict->find(key);
      if (inner != nullptr && inner->kind == Kind::kDict) dict = inner;
    }
  }
  std::map<std::string, const Value*> tensors;
  Strings keys;
  for (size_t i = 0; dict->kind == Kind::kDict && i < dict->items.size(); i += 2) {
    keys.push_back(dict->items[i]->text.substr(0, 1000));
    if (const Value* tensor = as_tensor(dict->items[i + 1])) tensors[keys.back()] = tensor;
  }
  if (tensors.empty()) {
    throw InputError("it holds no state dict, bare or under 'state_dict', 'model' or 'weight'{}",
                     keys.empty() ? "" : "; its keys are " + join_some(keys, 8));
  }
  return tensors;
}

std::vector<int64_t> integers(const Value& list) {
  std::vector<int64_t> values;
  values.reserve(list.items.size());
  for (size_t i = 0; i < list.items.size(); ++i) values.push_back(list.item(i, Kind::kInt).integer);
  return values;
}

/// `call` has the arguments (storage, offset, sizes, strides, ...).
at::Tensor rebuild(const std::string& name, const Value& call, const Storages& storages) {
  const Value& id = call.item(0, Kind::kPersistent);
  const auto storage = storages.find(storage_key(id));
  if (storage == storages.end()) throw InputError("the data of '{}' is missing", name);
  int64_t offset = call.item(1, Kind::kInt).integer;
  // Before PyTorch 0.4, a storage could itself be a view: (key, offset, elements).
  const bool is_view = id.items.size() > 5 && id.items[5]->kind == Kind::kList;
  bool valid = !(is_view &&
                 __builtin_add_overflow(offset, id.items[5]->item(1, Kind::kInt).integer, &offset));
  const std::vector<int64_t> sizes = integers(call.item(2, Kind::kList));
  const std::vector<int64_t> strides = integers(call.item(3, Kind::kList));

  const int64_t count = element_count(sizes).value_or(-1);
  valid = valid && count >= 0 && offset >= 0 && sizes.size() == strides.size();
  int64_t last = offset;
  for (size_t i = 0; valid && i < sizes.size(); ++i) {
    int64_t span = 0;
    valid = strides[i] >= 0 &&
            !__builtin_mul_overflow(std::max<int64_t>(sizes[i] - 1, 0), strides[i], &span) &&
            !__builtin_add_overflow(last, span, &last);
  }
  if (!valid || (count > 0 && last >= storage->second.numel())) {
    throw InputError("'{}' reaches outside its data", name);
  }
  constexpr int64_t kMostRepeated = 1 << 24;
  if (count > std::max(storage->second.numel(), kMostRepeated))
    throw InputError("'{}' is a small tensor that is expanded to {} elements", name, count);
  if (count == 0) return storage->second.new_empty(sizes);
  return storage->second.as_strided(sizes, strides, offset);
}

/// Null for anything but small plain data.
Json notes_in(const Value& value, int depth) {
  constexpr size_t kMostItems = 64;
  constexpr size_t kMostLetters = 1000;
  if (value.kind == Kind::kInt) return value.integer;
  if (value.kind == Kind::kText) return value.text.substr(0, kMostLetters);
  Json notes;
  if (depth == 0 || value.items.size() > kMostItems) return notes;
  for (size_t i = 0; value.kind == Kind::kList && i < value.items.size(); ++i)
    notes.push_back(notes_in(*value.items[i], 0));
  for (size_t i = 0; value.kind == Kind::kDict && i + 1 < value.items.size(); i += 2)
    notes[value.items[i]->text.substr(0, kMostLetters)] = notes_in(*value.items[i + 1], depth - 1);
  return notes;
}

Tensors read_archive(const fs::path& path, Json* notes) {
  std::map<std::string, std::string> files = read_zip(path);
  const auto main = std::ranges::find_if(
      files, [](const auto& file) { return file.first.ends_with("/data.pkl"); });
  if (main == files.end())
    throw InputError("it is a zip archive, but not one that torch.save wrote");
  const std::string folder = fs::path(main->first).parent_path();
  if (files[folder + "/byteorder"] == "big")
    throw InputError("it was saved on a big-endian machine");

  pickle::Reader reader(main->second);
  Storages storages;
  Tensors tensors;
  const Value& root = reader.read();
  if (notes != nullptr) *notes = notes_in(root, 2);
  for (const auto& [name, call] : find_state_dict(root)) {
    const Value& id = call->item(0, Kind::kPersistent);
    if (const auto file = files.extract(folder + "/data/" + storage_key(id))) {
      storages[storage_key(id)] = to_storage(file.mapped(), storage_type(id));
    }
    tensors[name] = rebuild(name, *call, storages);
  }
  return tensors;
}

/// Five pickles (magic, version, system, the object, the storages' keys), then each storage's count
/// of elements and its bytes.
Tensors read_legacy(const fs::path& path) {
  const std::string bytes = read_bytes(path);
  pickle::Reader reader(bytes);
  for (int i = 0; i < 3; ++i) reader.read();
  const auto calls = find_state_dict(reader.read());
  const Value& keys = reader.read();

  // An optimiser's storages lie among the model's, so the types of all are needed.
  std::map<std::string, at::ScalarType> types;
  for (const Value& value : reader.values()) {
    if (value.kind == Kind::kPersistent) types.emplace(storage_key(value), storage_type(value));
  }
  Storages storages;
  for (size_t i = 0; i < keys.items.size(); ++i) {
    const auto type = types.find(keys.item(i, Kind::kText).text);
    if (type == types.end()) throw InputError("it lists data that no tensor uses");
    const uint64_t count = std::min<uint64_t>(reader.take_number(8), bytes.size());
    storages[type->first] =
        to_storage(reader.take(count * c10::elementSize(type->second)), type->second);
  }
  Tensors tensors;
  for (const auto& [name, call] : calls) tensors[name] = rebuild(name, *call, storages);
  return tensors;
}

}  // namespace

bool is_pytorch_file(const fs::path& path) {
  const std::string start = first_bytes(path);
  // A safetensors header may hold any text, but it begins with a brace.
  return start.starts_with(kZipMagic) || (is_tar(start) && start[8] != '{') ||
         (start.starts_with('\x80') && start.find(kLegacyMagic) < 16);
}

Tensors read_pytorch_file(const fs::path& path, Json* notes) {
  const std::string start = first_bytes(path);
  try {
    if (start.starts_with(kZipMagic)) return read_archive(path, notes);
    if (start.starts_with('\x80')) return read_legacy(path);
    throw InputError(
        "it is a tar archive, as the first PyTorch wrote; load it there and save it again");
  } catch (const InputError& error) {
    throw InputError("{}: cannot read this PyTorch file: {}", path.string(), error.what());
  }
}

}  // namespace toolkit
