#include "host/storage/rclone_call.hpp"

#include <csignal>
#include <regex>

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/replace.hpp>
#include <unistd.h>

#include "host/base/files.hpp"
#include "host/base/json.hpp"
#include "host/base/process.hpp"

namespace toolkit {
namespace {

using Variables = std::map<std::string, std::string>;

constexpr int kNoSuchFolder = 3;
constexpr int kNoSuchFile = 4;
constexpr size_t kLongestComplaint = 600;
/// The remote that stands for a backend with parameters.
constexpr const char* kInlineRemote = "toolkit_inline";

bool is_s3_url(const Address& address) { return address.is_url() && address.name() == "s3"; }

bool is_inline(const Address& address) {
  return address.name().starts_with(':') && !address.parameters().empty();
}

std::string first_set(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (std::string value = environment(name); !value.empty()) return value;
  }
  return "";
}

std::string s3_endpoint() {
  return first_set({"RCLONE_S3_ENDPOINT", "AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"});
}

/// An s3:// URL is set up as AWS's own programs would be.
Variables s3_defaults() {
  Variables defaults{{"RCLONE_S3_PROVIDER", s3_endpoint().empty() ? "AWS" : "Other"},
                     {"RCLONE_S3_ENDPOINT", s3_endpoint()},
                     {"RCLONE_S3_REGION", first_set({"AWS_REGION", "AWS_DEFAULT_REGION"})},
                     // A mistyped bucket is not created, and the right to create one not needed.
                     {"RCLONE_S3_NO_CHECK_BUCKET", "true"}};
  if (!environment("RCLONE_S3_ACCESS_KEY_ID").empty()) return defaults;
  if (environment("AWS_ACCESS_KEY_ID").empty()) {
    defaults["RCLONE_S3_ENV_AUTH"] = "true";
  } else {
    for (const std::string name : {"ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "SESSION_TOKEN"})
      defaults["RCLONE_S3_" + name] = environment(("AWS_" + name).c_str());
  }
  return defaults;
}

/// Parameters travel here, since anyone can read a command line, and rclone's errors quote it.
Variables variables_for(const Address& address) {
  Variables variables = is_s3_url(address) ? s3_defaults() : Variables();
  // With rclone's own, a server that is down is reported only after many minutes.
  variables.insert({{"RCLONE_LOW_LEVEL_RETRIES", "3"},
                    {"RCLONE_CONTIMEOUT", "20s"},
                    {"RCLONE_TRANSFERS", "16"}});
  std::erase_if(variables, [](const auto& variable) {
    return variable.second.empty() || !environment(variable.first.c_str()).empty();
  });

  Variables parameters = address.parameters();
  if (is_inline(address)) parameters["type"] = address.name().substr(1);
  const std::string remote = is_inline(address) ? kInlineRemote : address.name();
  for (const auto& [key, value] : parameters) {
    const std::string name = boost::to_upper_copy(fmt::format("RCLONE_CONFIG_{}_{}", remote, key));
    // Versions of rclone differ in how they spell a remote's hyphens here.
    variables[name] = variables[boost::replace_all_copy(name, "-", "_")] = value;
  }
  return variables;
}

/// Longest first, so that no part of one is left.
Strings secrets_of(const Address& address) {
  Strings secrets;
  const auto add = [&](const std::string& value, bool is_secret) {
    const size_t at = value.rfind('@');
    if (!is_secret && at == std::string::npos) return;
    const size_t scheme = value.find("://");
    const size_t start = scheme < at ? scheme + 3 : 0;
    const std::string secret = is_secret ? value : value.substr(start, at - start);
    secrets.push_back(secret);
    // A message may quote it escaped, or only in part.
    static const std::regex piece("[A-Za-z0-9+_.-]{6,200}");
    for (std::sregex_iterator match(secret.begin(), secret.end(), piece), end; match != end;
         ++match)
      secrets.push_back(match->str());
  };
  for (const auto& [key, value] : address.parameters()) {
    add(value, value != "true" && value != "false" &&
                   !is_within(key, {"endpoint", "url", "host", "port", "provider", "region"}));
  }
  static const std::regex secret_name("KEY|SECRET|TOKEN|PASS|CREDENTIAL|SAS_URL|CONNECTION");
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string text = *entry;
    const std::string name = text.substr(0, text.find('='));
    add(environment(name.c_str()), std::regex_search(name, secret_name));
  }
  std::erase_if(secrets, [](const std::string& secret) { return secret.size() < 3; });
  std::ranges::sort(secrets, std::greater(), &std::string::size);
  return secrets;
}

/// The last error in rclone's log, without what only its authors need.
std::string complaint(const std::string& log, const Address& address) {
  std::string message = "rclone gave no reason";
  for (const std::string& line : split(trim(log), '\n')) {
    const Json entry = Json::parse(line, nullptr, false);
    if (member(entry, "msg").is_string()) {
      message = entry["msg"];
    } else if (line.starts_with("Error: ") || !log.starts_with("Error: ")) {
      message = line;  // It did not get as far as logging, as with a variable that it cannot parse.
    }
  }
  for (const std::string& secret : secrets_of(address)) boost::replace_all(message, secret, "...");
  message.resize(std::min<size_t>(message.size(), 4 * kLongestComplaint));
  static const std::regex in_url(R"((://)[^/\s"]*@|\?[^\s"]+)");
  static const std::regex noise(
      R"re(^Attempt \d+/\d+ failed with \d+ errors and: |^Failed to create file system for "[^"]*": |)re"
      R"re((RequestID|HostID): [^ ,]*, |https response error )re");
  message = std::regex_replace(std::regex_replace(message, in_url, "$1"), noise, "");
  if (message.find("didn't find section in config file") != std::string::npos) {
    return fmt::format(
        "rclone has no remote '{}'; add it with 'rclone config', or for a local path, begin it "
        "with ./",
        address.name());
  }
  std::ranges::replace(message, '\n', ' ');
  static const std::regex denied(R"(\b40[13]\b)");
  const char* remedy = std::regex_search(message, denied) ? " (check the credentials)"
                       : message.find("dial tcp") != std::string::npos
                           ? " (check the endpoint and the network)"
                           : "";
  return std::string(trim(message.substr(0, kLongestComplaint))) + remedy;
}

}  // namespace

std::string operand_for(const Address& address) {
  const std::string remote = is_inline(address)   ? kInlineRemote
                             : is_s3_url(address) ? ":s3"
                                                  : address.name();
  return remote + ":" + address.path();
}

RcloneOutcome call_rclone(const RcloneCall& call, const Address& address, const Monitor* monitor) {
  Strings arguments = call.command;
  arguments.insert(arguments.begin(), "rclone");
  arguments.insert(arguments.end(),
                   {"--use-json-log", "--progress=false", "--ask-password=false", "--"});
  arguments.insert(arguments.end(), call.operands.begin(), call.operands.end());
  std::optional<Process> process;
  try {
    process.emplace(ProcessOptions{.arguments = arguments,
                                   .environment = variables_for(address),
                                   .capture = true,
                                   .detached = true});
  } catch (const InputError& error) {
    throw InputError("{}: {}; install rclone, or for a local path, begin it with ./",
                     address.text(), error.what());
  }
  while (!process->wait_for(0.1)) {
    const bool stopped = monitor != nullptr && monitor->stop_requested();
    if (!stopped && !(call.give_up && call.give_up(process->errors()))) continue;
    process->send(SIGTERM);  // It then removes what it has half written.
    if (!process->wait_for(2)) process->send(SIGKILL);
    if (stopped) monitor->throw_if_stopped();
  }
  return {process->wait(), process->output(), process->errors()};
}

bool RcloneOutcome::found_nothing() const {
  return status == kNoSuchFolder || status == kNoSuchFile;
}

void RcloneOutcome::require_success(const Address& address, tk_status on_failure) const {
  if (status == 0) return;
  throw_error(on_failure,
              fmt::format("{}: {}", address.text(),
                          status < 0 ? fmt::format("rclone was ended by signal {}", -status)
                                     : complaint(log, address)));
}

std::string server_of(const Address& address) {
  std::string server = is_s3_url(address) ? s3_endpoint() : "";
  for (const auto& [key, value] : address.parameters()) {
    if (is_within(key, {"endpoint", "url", "host", "port", "account", "remote"})) server += value;
  }
  return server;
}

}  // namespace toolkit
