#include "host/weights/pickle.hpp"

#include <algorithm>
#include <set>

#include "host/base/error.hpp"

namespace toolkit::pickle {
namespace {

// Far above any real file, whose pickle has a few dozen values for each tensor.
constexpr size_t kMostValues = 5'000'000;
constexpr size_t kMostArguments = 16;

// The opcodes of protocols 2 to 5, by their names in Python's pickletools.
enum Opcode : unsigned char {
  kMark = '(',
  kEmptyTuple = ')',
  kStop = '.',
  kBinBytes = 'B',
  kShortBinBytes = 'C',
  kBinFloat = 'G',
  kBinInt = 'J',
  kBinInt1 = 'K',
  kBinInt2 = 'M',
  kNone = 'N',
  kBinPersId = 'Q',
  kReduce = 'R',
  kBinString = 'T',
  kShortBinString = 'U',
  kBinUnicode = 'X',
  kEmptyList = ']',
  kAppend = 'a',
  kBuild = 'b',
  kGlobal = 'c',
  kAppends = 'e',
  kBinGet = 'h',
  kInst = 'i',
  kLongBinGet = 'j',
  kBinPut = 'q',
  kLongBinPut = 'r',
  kSetItem = 's',
  kTuple = 't',
  kSetItems = 'u',
  kEmptyDict = '}',
  kProto = 0x80,
  kNewObj = 0x81,
  kTuple1 = 0x85,
  kTuple2 = 0x86,
  kTuple3 = 0x87,
  kNewTrue = 0x88,
  kNewFalse = 0x89,
  kLong1 = 0x8A,
  kShortBinUnicode = 0x8C,
  kEmptySet = 0x8F,
  kAddItems = 0x90,
  kStackGlobal = 0x93,
  kMemoize = 0x94,
  kFrame = 0x95,
};

bool is_allowed(const std::string& module, const std::string& name) {
  // NumPy's scalars and the others after the tensors are the scores and counters of checkpoints.
  static const std::set<std::string> names{"collections.OrderedDict",
                                           "torch._utils._rebuild_tensor",
                                           "torch._utils._rebuild_tensor_v2",
                                           "torch._utils._rebuild_parameter",
                                           "torch.Size",
                                           "torch.device",
                                           "collections.Counter",
                                           "numpy.dtype",
                                           "numpy.core.multiarray.scalar",
                                           "numpy._core.multiarray.scalar",
                                           "_codecs.encode"};
  return names.contains(module + "." + name) ||
         ((module == "torch" || module == "torch.cuda") && name.ends_with("Storage"));
}

[[noreturn]] void malformed() { throw InputError("its pickle is malformed"); }

}  // namespace

const Value& Value::item(size_t index, Kind expected) const {
  if (index >= items.size() || items[index]->kind != expected) malformed();
  return *items[index];
}

const Value* Value::find(std::string_view key) const {
  const Value* found = nullptr;
  for (size_t i = 0; kind == Kind::kDict && i + 1 < items.size(); i += 2) {
    if (items[i]->kind == Kind::kText && items[i]->text == key) found = items[i + 1];
  }
  return found;
}

const Value& Reader::read() {
  stack_.clear();
  marks_.clear();
  memo_.clear();
  while (true) {
    if (values_.size() > kMostValues)
      throw InputError("its pickle has over {} values", kMostValues);
    const auto opcode = static_cast<unsigned char>(take_number(1));
    if (opcode == kStop) return top();
    if (opcode == kProto || opcode == kFrame) {
      take(opcode == kProto ? 1 : 8);
    } else if (!read_literal(opcode) && !read_container(opcode) && !read_memo(opcode) &&
               !read_object(opcode)) {
      throw InputError("its pickle has the opcode {:#04x}, which a file of tensors does not need",
                       opcode);
    }
  }
}

bool Reader::read_literal(unsigned char opcode) {
  const auto push_text = [&](size_t length_bytes) {
    push({.kind = Kind::kText, .text = std::string(take(take_number(length_bytes)))});
  };
  const auto push_signed = [&](size_t bytes) {
    const size_t spare = (64 - 8 * bytes) % 64;
    push({Kind::kInt, static_cast<int64_t>(take_number(bytes) << spare) >> spare});
  };
  switch (opcode) {
    case kBinFloat:
      take(8);
      [[fallthrough]];
    case kNone:
    case kNewTrue:
    case kNewFalse:
      push({});
      break;
    case kBinInt1:
    case kBinInt2:
      push({Kind::kInt, static_cast<int64_t>(take_number(opcode == kBinInt1 ? 1 : 2))});
      break;
    case kBinInt:
      push_signed(4);
      break;
    case kLong1:
      if (const uint64_t bytes = take_number(1); bytes <= 8) {
        push_signed(bytes);
      } else {
        take(bytes);
        push({});
      }
      break;
    case kShortBinBytes:
    case kShortBinString:
    case kShortBinUnicode:
      push_text(1);
      break;
    case kBinBytes:
    case kBinString:
    case kBinUnicode:
      push_text(4);
      break;
    default:
      return false;
  }
  return true;
}

bool Reader::read_container(unsigned char opcode) {
  switch (opcode) {
    case kMark:
      marks_.push_back(stack_.size());
      break;
    case kEmptyTuple:
    case kEmptyList:
    case kEmptySet:
      push({Kind::kList});
      break;
    case kEmptyDict:
      push({Kind::kDict});
      break;
    case kTuple:
      push({.kind = Kind::kList, .items = pop_to_mark()});
      break;
    case kTuple1:
    case kTuple2:
    case kTuple3:
      push({.kind = Kind::kList, .items = pop(opcode - kTuple1 + 1)});
      break;
    case kAppend:
      extend_top(Kind::kList, pop(1));
      break;
    case kAppends:
    case kAddItems:
      extend_top(Kind::kList, pop_to_mark());
      break;
    case kSetItem:
      extend_top(Kind::kDict, pop(2));
      break;
    case kSetItems:
      extend_top(Kind::kDict, pop_to_mark());
      break;
    default:
      return false;
  }
  return true;
}

bool Reader::read_memo(unsigned char opcode) {
  if (opcode == kMemoize) {
    memo_.emplace(memo_.size(), &top());
  } else if (opcode == kBinPut || opcode == kLongBinPut) {
    memo_.insert_or_assign(take_number(opcode == kBinPut ? 1 : 4), &top());
  } else if (opcode == kBinGet || opcode == kLongBinGet) {
    const auto found = memo_.find(take_number(opcode == kBinGet ? 1 : 4));
    if (found == memo_.end()) malformed();
    stack_.push_back(found->second);
  } else {
    return false;
  }
  return true;
}

bool Reader::read_object(unsigned char opcode) {
  if (opcode == kGlobal || opcode == kInst) {
    const std::string module = take_line();
    push_name(module, take_line());
    return opcode == kGlobal;
  }
  if (opcode == kStackGlobal) {
    const Value parts{.items = pop(2)};
    push_name(parts.item(0, Kind::kText).text, parts.item(1, Kind::kText).text);
  } else if (opcode == kReduce || opcode == kNewObj) {
    const Value parts{.items = pop(2)};
    const std::string& name = parts.item(0, Kind::kName).text;
    const Value& arguments = parts.item(1, Kind::kList);
    if (arguments.items.size() > kMostArguments) malformed();
    if (name != "collections.OrderedDict") {
      push({.kind = Kind::kCall, .text = name, .items = arguments.items});
      return true;
    }
    push({Kind::kDict});
    if (arguments.items.empty()) return true;
    // Python 2 passed the contents as a list of pairs.
    for (const Value* pair : arguments.item(0, Kind::kList).items) {
      if (pair->items.size() != 2) malformed();
      extend_top(Kind::kDict, pair->items);
      values_.emplace_back();  // Counts against the limit, as one list can fill many dicts.
    }
  } else if (opcode == kBinPersId) {
    const Value id{.items = pop(1)};
    if (id.item(0, Kind::kList).items.size() > kMostArguments) malformed();
    push({.kind = Kind::kPersistent, .items = id.items[0]->items});
  } else if (opcode == kBuild) {
    pop(1);  // Attributes, such as a state dict's _metadata.
  } else {
    return false;
  }
  return true;
}

std::string_view Reader::take(uint64_t count) {
  if (count > rest_.size()) throw InputError("it is cut short");
  const std::string_view taken = rest_.substr(0, count);
  rest_.remove_prefix(count);
  return taken;
}

uint64_t Reader::take_number(size_t bytes) {
  uint64_t number = 0;
  std::ranges::copy(take(bytes), reinterpret_cast<char*>(&number));
  return number;
}

std::string Reader::take_line() {
  std::string line(take(rest_.find('\n')));
  take(1);
  return line;
}

void Reader::push_name(const std::string& module, const std::string& name) {
  if (module.size() + name.size() > 200 || !is_allowed(module, name)) {
    throw InputError(
        "it refers to {:.100}.{:.100}, and only tensors and plain values are read; save the "
        "model's state_dict() alone",
        module, name);
  }
  push({.kind = Kind::kName, .text = module + "." + name});
}

Value& Reader::top() const {
  if (stack_.empty()) malformed();
  return *stack_.back();
}

std::vector<const Value*> Reader::pop(size_t count) {
  if (count > stack_.size()) malformed();
  std::vector<const Value*> items(stack_.end() - static_cast<std::ptrdiff_t>(count), stack_.end());
  stack_.resize(stack_.size() - count);
  return items;
}

std::vector<const Value*> Reader::pop_to_mark() {
  if (marks_.empty() || marks_.back() > stack_.size()) malformed();
  const size_t mark = marks_.back();
  marks_.pop_back();
  return pop(stack_.size() - mark);
}

void Reader::extend_top(Kind kind, const std::vector<const Value*>& items) {
  Value& container = top();
  if (container.kind != kind || (kind == Kind::kDict && items.size() % 2 != 0)) malformed();
  container.items.insert(container.items.end(), items.begin(), items.end());
}

}  // namespace toolkit::pickle
