#include "index.hpp"

#include <charconv>

namespace shards {
namespace {

constexpr uint64_t kNewestVersion = 1;

uint64_t to_checksum(const std::string& text) {
  uint64_t value = 0;
  const char* const end = text.data() + text.size();
  if (text.size() != 16 || std::from_chars(text.data(), end, value, 16).ptr != end)
    throw Flaw("a checksum is not 16 hexadecimal digits");
  return value;
}

class IndexParser {
 public:
  explicit IndexParser(const fs::path& folder) : folder_(folder), file_(folder / kIndexFile) {}

  Index parse() {
    if (std::error_code absent; !fs::is_regular_file(file_, absent))
      throw tk::BadInput(folder_.string(), ": it has no ", kIndexFile,
                         "; toolkit-data pack makes one");
    if (fs::file_size(file_) > kMostIndexBytes)
      throw tk::BadInput(file_.string(), ": it is over 2 GiB, the most that an index may be");
    const std::string text = common::read_bytes(file_);
    rest_ = text;
    reading([&] { return line_ == 0 ? file_.string() : tk::concat(file_.string(), ":", line_); },
            [&] {
              read_header();
              read_summary();
              while (!rest_.empty()) read_entry();
              line_ = 0;
              check_counts();
            });
    check_shards();
    return std::move(index_);
  }

 private:
  Json next_line() {
    ++line_;
    const std::string_view line = rest_.substr(0, rest_.find('\n'));
    rest_.remove_prefix(std::min(line.size() + 1, rest_.size()));
    return parse_json(line);
  }

  void read_header() {
    const Json header = next_line();
    if (header.at("format") != "toolkit-shards") throw Flaw("it is no index of packed data");
    const uint64_t version = to_count(header.at("version"));
    if (version > kNewestVersion) {
      throw tk::BadInput(file_.string(), ": its format is ", version,
                         ", and this toolkit reads up to ", kNewestVersion,
                         "; upgrade the toolkit");
    }
    if (version == 0) throw Flaw("there is no format 0");
    if (to_checksum(header.at("checksum")) == checksum_of(rest_)) return;
    line_ = 0;
    throw Flaw("it is damaged, as its checksum does not match");
  }

  void read_summary() {
    const Json summary = next_line();
    index_.description = summary.at("description");
    index_.has_ties = summary.value("ties", false);
    for (const auto& [name, counts] :
         index_.description.at("splits").get_ref<const Json::object_t&>())
      index_.splits[name];
    for (const Json& shard : summary.at("shards")) {
      const std::string name = shard.at("file");
      if (name.find_first_of(std::string_view("/\0", 2)) != std::string::npos)
        throw Flaw("a shard's name leads out of the folder");
      index_.shards.push_back(folder_ / name);
      sizes_.push_back(to_count(shard.at("bytes")));
    }
  }

  void read_entry() {
    const Json line = next_line();
    const auto split = index_.splits.find(line.at(0));
    if (split == index_.splits.end()) throw Flaw("the sample is of a split that is not described");
    Entry entry{to_string(line.at(1)), to_count(line.at(2)),    to_count(line.at(3)),
                to_count(line.at(4)),  to_checksum(line.at(5)), to_count(line.at(6))};
    if (entry.bytes > kMostSampleBytes) throw Flaw("the sample is over 4 GiB");
    if (entry.shard >= sizes_.size() || entry.offset > sizes_[entry.shard] ||
        entry.bytes > sizes_[entry.shard] - entry.offset) {
      throw Flaw("the sample lies outside the shards");
    }
    for (size_t i = 0; index_.has_ties && line.size() > 7 && i < kTieLists.size(); ++i) {
      if (line[7].contains(kTieLists[i]))
        entry.ties[i] = std::to_string(to_count(line[7][kTieLists[i]]));
    }
    split->second.push_back(std::move(entry));
  }

  void check_counts() const {
    for (const auto& [name, counts] : index_.description.at("splits").items()) {
      if (to_count(counts.at("samples")) != index_.splits.at(name).size())
        throw Flaw("the split '", name, "' has another number of samples than is described");
    }
  }

  void check_shards() const {
    for (size_t i = 0; i < sizes_.size(); ++i) {
      reading([&] { return index_.shards[i].string(); },
              [&] {
                std::error_code error;
                const uintmax_t size = fs::file_size(index_.shards[i], error);
                if (error) throw Flaw("the shard is missing (", error.message(), ")");
                if (size != sizes_[i])
                  throw Flaw("the shard has ", size, " bytes, and was packed with ", sizes_[i]);
              });
    }
  }

  fs::path folder_;
  fs::path file_;
  std::string_view rest_;
  int64_t line_ = 0;
  std::vector<uint64_t> sizes_;
  Index index_;
};

}  // namespace

Index read_index(const fs::path& folder) { return IndexParser(folder).parse(); }

}  // namespace shards
