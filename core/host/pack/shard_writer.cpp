#include "host/pack/shard_writer.hpp"

#include <functional>
#include <map>
#include <memory>

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>

#include "host/base/text.hpp"
#include "host/data/fingerprint.hpp"
#include "host/data/pack_index.hpp"

namespace toolkit {
namespace {

constexpr size_t kTarBlock = 512;
constexpr size_t kEndMarkBytes = 2 * kTarBlock;

/// Makes an archive in memory.
class Archive {
 public:
  /// `set_up` chooses the format, and returns whether it could.
  explicit Archive(const std::function<bool(archive*)>& set_up) {
    const auto append = [](archive* /*from*/, void* bytes, const void* data, size_t count) {
      static_cast<std::string*>(bytes)->append(static_cast<const char*>(data), count);
      return static_cast<la_ssize_t>(count);
    };
    require(set_up(writer_.get()) &&
            archive_write_set_bytes_per_block(writer_.get(), 0) == ARCHIVE_OK &&
            archive_write_open(writer_.get(), &bytes_, nullptr, append, nullptr) == ARCHIVE_OK);
  }

  void add(const std::string& name, std::string_view contents) {
    const std::unique_ptr<archive_entry, decltype(&archive_entry_free)> entry(archive_entry_new(),
                                                                              archive_entry_free);
    archive_entry_set_pathname(entry.get(), name.c_str());
    archive_entry_set_mode(entry.get(), AE_IFREG | 0644);
    archive_entry_set_size(entry.get(), std::ssize(contents));
    require(archive_write_header(writer_.get(), entry.get()) == ARCHIVE_OK);
    while (!contents.empty()) {
      const la_ssize_t taken = archive_write_data(writer_.get(), contents.data(), contents.size());
      require(taken > 0);
      contents.remove_prefix(taken);
    }
  }

  std::string finish() {
    require(archive_write_close(writer_.get()) == ARCHIVE_OK);
    return std::move(bytes_);
  }

 private:
  void require(bool done) const {
    if (done) return;
    const char* cause = archive_error_string(writer_.get());
    throw Failure("cannot pack a sample: {}", cause != nullptr ? cause : "no detail");
  }

  std::string bytes_;
  std::unique_ptr<archive, decltype(&archive_write_free)> writer_{archive_write_new(),
                                                                  archive_write_free};
};

/// The members as a part of a tar file, without the mark that ends one.
std::string to_tar(const std::string& key, const std::vector<Member>& members) {
  Archive tar([](archive* writer) { return archive_write_set_format_ustar(writer) == ARCHIVE_OK; });
  for (const Member& member : members)
    tar.add(fmt::format("{}.{}", key, member.suffix), member.bytes);
  std::string bytes = tar.finish();
  bytes.resize(bytes.size() - kEndMarkBytes);
  return bytes;
}

std::string shard_prefix(std::string split) {
  split.resize(std::clamp<size_t>(split.size(), 1, 64));
  std::ranges::replace_if(
      split, [](unsigned char c) { return c > 127 || (std::isalnum(c) == 0 && c != '-'); }, '_');
  return split;
}

}  // namespace

std::string gzip(std::string_view bytes) {
  Archive packed([](archive* writer) {
    return archive_write_set_format_raw(writer) == ARCHIVE_OK &&
           archive_write_add_filter_gzip(writer) == ARCHIVE_OK &&
           archive_write_set_options(writer, "gzip:!timestamp") == ARCHIVE_OK;
  });
  packed.add("data", bytes);
  return packed.finish();
}

ShardWriter::ShardWriter(const Session& session, const fs::path& folder, uint64_t shard_bytes)
    : session_(session),
      folder_(folder),
      partial_(folder / ".partial"),
      shard_bytes_(shard_bytes) {}

ShardPlace ShardWriter::add(const std::string& split, const std::vector<Member>& members) {
  const std::string record = to_tar(fmt::format("{:09}", keys_++), members);
  if (record.size() > kMostPackedBytes)
    throw InputError("a sample of the split '{}' takes over 4 GiB, too much to pack", split);
  if (!file_ || shards_.back().split != split ||
      shards_.back().bytes + record.size() + kEndMarkBytes > shard_bytes_) {
    close_shard();
    file_.emplace(partial_.path() / std::to_string(shards_.size()), O_WRONLY | O_CREAT | O_EXCL);
    shards_.push_back({split});
  }
  file_->write(record);
  const uint64_t offset = std::exchange(shards_.back().bytes, shards_.back().bytes + record.size());
  return {std::ssize(shards_) - 1, offset, record.size(), checksum_of(record)};
}

void ShardWriter::close_shard() {
  if (!file_) return;
  file_->write(std::string(kEndMarkBytes, '\0'));
  file_->sync();
  shards_.back().bytes += kEndMarkBytes;
  shards_.back().checksum = checksum_of_file(session_, file_->path());
  file_.reset();
}

Json ShardWriter::finish() {
  close_shard();
  std::string checksums;
  for (const Shard& shard : shards_) checksums += shard.checksum;
  const std::string edition = checksum_of(checksums).substr(0, 8);
  std::map<std::string, int64_t> counts;
  Json list = Json::array();
  for (const Shard& shard : shards_) {
    const std::string prefix = shard_prefix(shard.split);
    const std::string name =
        fmt::format("{}-{}-{:06}.tar", prefix, edition, counts[lowercase(prefix)]++);
    fs::rename(partial_.path() / std::to_string(list.size()), folder_ / name);
    list.push_back({{"file", name}, {"bytes", shard.bytes}, {"checksum", shard.checksum}});
  }
  File(folder_, O_RDONLY | O_DIRECTORY).sync();
  return list;
}

}  // namespace toolkit
