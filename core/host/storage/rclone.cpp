#include "host/storage/rclone.hpp"

#include <mutex>
#include <sstream>

#include "host/base/json.hpp"
#include "host/storage/rclone_call.hpp"

namespace toolkit {
namespace {

Json parse_answer(const std::optional<std::string>& text, const Address& address) {
  Json answer = text ? Json::parse(*text, nullptr, false) : Json();
  if (answer.is_discarded()) throw Failure("{}: rclone's answer is not JSON", address.text());
  return answer;
}

/// The first file in rclone's log whose checksum was not the server's, by its name at the source.
std::optional<std::string> first_mismatch(const std::string& log) {
  std::istringstream lines(log);
  for (std::string line; std::getline(lines, line);) {
    if (line.find("corrupted on transfer: md5") == std::string::npos) continue;
    const Json object = member(Json::parse(line, nullptr, false), "object");
    if (!object.is_string()) continue;
    // Since version 1.63 it is that of the unfinished copy, NAME.RANDOM.partial.
    fs::path name = to_display(object);
    if (name.extension() == ".partial") name.replace_extension().replace_extension();
    return name;
  }
  return std::nullopt;
}

}  // namespace

Checksums parse_checksums(const std::string& text) {
  Checksums checksums;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    const size_t gap = line.find("  ");
    if (gap != 0 && gap != std::string::npos) checksums[line.substr(gap + 2)] = line.substr(0, gap);
  }
  return checksums;
}

std::optional<std::string> Rclone::ask(Strings command, const std::string& operand,
                                       const Address& address) const {
  RcloneOutcome outcome = call_rclone({std::move(command), {operand}}, address, monitor_);
  if (outcome.found_nothing()) return std::nullopt;
  outcome.require_success(address, TK_BAD_INPUT);
  return std::move(outcome.output);
}

Rclone::Backend Rclone::backend_of(const Address& address) const {
  static std::mutex mutex;
  static std::map<std::string, Backend> known;
  const std::string operand = operand_for(address);
  const std::string root = operand.substr(0, operand.size() - address.path().size());
  const std::string key = join({address.name(), root, server_of(address)}, "\n");
  const std::lock_guard lock(mutex);
  if (const auto found = known.find(key); found != known.end()) return found->second;
  const Json features = parse_answer(ask({"backend", "features"}, root, address), address);
  const Json& hashes = member(features, "Hashes");
  return known[key] = {.is_s3 = to_display(member(features, "String")).starts_with("S3 "),
                       .hash = hashes.empty() ? "" : to_display(hashes.front())};
}

bool Rclone::is_file(const Address& address) const {
  const auto answer = ask({"lsjson", "--stat"}, operand_for(address), address);
  return member(parse_answer(answer, address), "IsDir") == false;
}

Strings Rclone::list(const Address& folder) const {
  const auto answer = ask({"lsjson", "--no-modtime", "--no-mimetype"}, operand_for(folder), folder);
  Strings names;
  for (const Json& entry : parse_answer(answer, folder))
    names.push_back(to_display(member(entry, "Name")));
  return names;
}

std::string Rclone::read(const Address& file) const {
  return ask({"cat"}, operand_for(file), file).value_or("");
}

Checksums Rclone::checksums(const Address& address, const Strings& filters) const {
  const std::string hash = backend_of(address).hash;
  if (hash.empty()) return {};
  Strings command{"hashsum", hash};
  command.insert(command.end(), filters.begin(), filters.end());
  return parse_checksums(ask(command, operand_for(address), address).value_or(""));
}

Checksums Rclone::local_checksums(const fs::path& path, const Address& address) const {
  const std::string hash = backend_of(address).hash;
  if (hash.empty()) return {};
  return parse_checksums(ask({"hashsum", hash}, fs::absolute(path), address).value_or(""));
}

/// Only a header of the server's answer says so.
bool Rclone::is_encrypted_by_kms(const Address& file) const {
  const RcloneCall call{{"lsjson", "--stat", "--dump=headers", "--log-level=DEBUG"},
                        {operand_for(file)}};
  return lowercase(call_rclone(call, file, monitor_).log)
             .find("x-amz-server-side-encryption: aws:kms") != std::string::npos;
}

void Rclone::download(Strings command, const Address& from, const fs::path& to) const {
  const bool is_one_file = command.front() == "copyto";
  command.emplace_back("--ignore-times");
  RcloneCall call{std::move(command), {operand_for(from), fs::absolute(to)}};
  // rclone takes S3's ETags for MD5s, which under KMS they are not. Once told, it checks a file by
  // the MD5 in its metadata, if it has one. Telling it unasked would leave other buckets unchecked.
  call.give_up = [](const std::string& log) { return first_mismatch(log).has_value(); };
  RcloneOutcome outcome = call_rclone(call, from, monitor_);
  if (const auto name = outcome.status == 0 ? std::nullopt : first_mismatch(outcome.log)) {
    call.give_up = nullptr;
    if (is_encrypted_by_kms(is_one_file ? from : from / *name))
      call.command.emplace_back("--s3-server-side-encryption=aws:kms");
    outcome = call_rclone(call, from, monitor_);
  }
  outcome.require_success(from, TK_FAILED);
}

void Rclone::upload(Strings command, const fs::path& from, const Address& to) const {
  // The callers remove what they have sent, so no variable of the user's may hold a file back.
  command.insert(command.end(), {"--ignore-times", "--ignore-existing=false", "--dry-run=false"});
  // S3 itself checks each request by its Content-MD5. rclone's second check is by the ETag, and
  // under KMS it would delete the sound file that has just replaced the earlier one.
  if (backend_of(to).is_s3)
    command.insert(command.end(), {"--ignore-checksum", "--s3-use-multipart-etag=false"});
  call_rclone({std::move(command), {fs::absolute(from), operand_for(to)}}, to, monitor_)
      .require_success(to, TK_FAILED);
}

void Rclone::remove(const Address& file) const {
  const RcloneOutcome outcome = call_rclone({{"deletefile"}, {operand_for(file)}}, file, monitor_);
  if (!outcome.found_nothing()) outcome.require_success(file, TK_FAILED);
}

}  // namespace toolkit
