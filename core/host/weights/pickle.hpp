// A reader of Python's pickles that runs nothing. A call is recorded, not made, and naming any
// class or function but those that a file of tensors needs is refused.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace toolkit::pickle {

enum class Kind : uint8_t {
  kOther,  ///< None, a bool, a float or a huge integer, none of which matter here.
  kInt,
  kText,        ///< A string or bytes.
  kList,        ///< Or a tuple or a set.
  kDict,        ///< `items` alternate between keys and values.
  kName,        ///< `text` is "module.name".
  kCall,        ///< Of the name in `text`, with the arguments in `items`.
  kPersistent,  ///< `items` are the parts of a persistent id.
};

/// Values refer to each other freely, cycles included, and live as long as their Reader.
struct Value {
  Kind kind = Kind::kOther;
  int64_t integer = 0;
  std::string text{};
  std::vector<const Value*> items{};

  /// Throws unless there is such an item, of that kind.
  const Value& item(size_t index, Kind expected) const;
  /// A dict's value for a string key, or null.
  const Value* find(std::string_view key) const;
};

/// Errors are InputErrors that do not name the file.
class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}

  /// The next pickle in the bytes.
  const Value& read();
  /// The next bytes, as they are.
  std::string_view take(uint64_t count);
  /// A little-endian number of that many bytes.
  uint64_t take_number(size_t bytes);
  /// Every value read so far.
  const std::deque<Value>& values() const { return values_; }

 private:
  bool read_literal(unsigned char opcode);
  bool read_container(unsigned char opcode);
  bool read_memo(unsigned char opcode);
  bool read_object(unsigned char opcode);

  std::string take_line();
  void push(Value value) { stack_.push_back(&values_.emplace_back(std::move(value))); }
  void push_name(const std::string& module, const std::string& name);
  Value& top() const;
  std::vector<const Value*> pop(size_t count);
  std::vector<const Value*> pop_to_mark();
  void extend_top(Kind kind, const std::vector<const Value*>& items);

  std::string_view rest_;
  std::deque<Value> values_;
  std::vector<Value*> stack_;
  std::vector<size_t> marks_;
  std::map<uint64_t, Value*> memo_;
};

}  // namespace toolkit::pickle
