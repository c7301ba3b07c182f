#pragma once

#include <array>
#include <functional>
#include <map>
#include <mutex>
#include <thread>

#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>

#include "support/scratch.hpp"

namespace toolkit::test {

struct HttpRequest {
  std::string method;
  std::string path;
  std::map<std::string, std::string> headers;  ///< By their names in lower case.
  std::string head;                            ///< As it came, without the empty line.
  std::string body;

  std::string header(const std::string& name) const {
    return headers.contains(name) ? headers.at(name) : "";
  }
};

/// On loopback, answers each request with the bytes that `answer` returns, and then hangs up, or
/// waits until the client does. Requests are answered one at a time.
class HttpServer {
 public:
  enum class Then : uint8_t { kHangsUp, kFallsSilent };

  explicit HttpServer(std::function<std::string(const HttpRequest&)> answer,
                      Then then = Then::kHangsUp)
      : answer_(std::move(answer)), then_(then) {
    sockaddr_in address = loopback(0);
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    socklen_t length = sizeof(address);
    if (bind(socket_, generic, length) != 0 || listen(socket_, SOMAXCONN) != 0 ||
        getsockname(socket_, generic, &length) != 0) {
      throw Failure("cannot listen on loopback");
    }
    port_ = ntohs(address.sin_port);
    thread_ = std::thread([this] {
      std::vector<std::jthread> clients;
      for (int client = 0; (client = accept4(socket_, nullptr, nullptr, SOCK_CLOEXEC)) >= 0;)
        clients.emplace_back([this, client] { serve(client); });
    });
  }
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;
  ~HttpServer() {
    shutdown(socket_, SHUT_RDWR);
    thread_.join();
    close(socket_);
  }

  std::string url(const std::string& login = "") const {
    return fmt::format("http://{}127.0.0.1:{}", login, port_);
  }
  std::vector<HttpRequest> requests() const {
    const std::lock_guard lock(mutex_);
    return requests_;
  }

  /// `headers` each end with CR LF.
  static std::string response(int status, const std::string& headers,
                              const std::string& body = "") {
    return fmt::format("HTTP/1.0 {} -\r\nContent-Length: {}\r\n{}\r\n{}", status, body.size(),
                       headers, body);
  }

  /// What another server on loopback answers.
  static std::string forward(const HttpRequest& request, int port) {
    const int server = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    const sockaddr_in address = loopback(port);
    std::string answer;
    if (connect(server, reinterpret_cast<const sockaddr*>(&address), sizeof(address)) == 0) {
      send_all(server, request.head + "Connection: close\r\n\r\n" + request.body);
      while (receive_more(server, answer)) continue;
    }
    close(server);
    return answer;
  }

 private:
  static sockaddr_in loopback(int port) {
    return {.sin_family = AF_INET,
            .sin_port = htons(static_cast<uint16_t>(port)),
            .sin_addr = {htonl(INADDR_LOOPBACK)},
            .sin_zero = {}};
  }
  static void send_all(int peer, const std::string& bytes) {
    send(peer, bytes.data(), bytes.size(), MSG_NOSIGNAL);
  }
  static bool receive_more(int peer, std::string& bytes) {
    std::array<char, 1 << 16> block{};
    const ssize_t count = recv(peer, block.data(), block.size(), 0);
    if (count > 0) bytes.append(block.data(), count);
    return count > 0;
  }

  void serve(int client) {
    std::string bytes;
    while (bytes.find("\r\n\r\n") == std::string::npos && receive_more(client, bytes)) continue;
    if (const size_t end = bytes.find("\r\n\r\n"); end != std::string::npos) {
      const Strings first = split(bytes.substr(0, bytes.find('\r')), ' ');
      HttpRequest request{
          first.at(0), first.at(1), {}, bytes.substr(0, end + 2), bytes.substr(end + 4)};
      for (const std::string& line : split(request.head, '\n')) {
        if (const size_t colon = line.find(": "); colon != std::string::npos)
          request.headers[lowercase(line.substr(0, colon))] = line.substr(colon + 2);
      }
      const int64_t length = parse_int(request.header("content-length")).value_or(0);
      while (std::ssize(request.body) < length && receive_more(client, request.body)) continue;
      const std::lock_guard lock(mutex_);
      requests_.push_back(request);
      send_all(client, answer_(request));
    }
    while (then_ == Then::kFallsSilent && receive_more(client, bytes)) continue;
    close(client);
  }

  std::function<std::string(const HttpRequest&)> answer_;
  Then then_;
  int socket_ = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  int port_ = 0;
  mutable std::mutex mutex_;
  std::vector<HttpRequest> requests_;
  std::thread thread_;
};

}  // namespace toolkit::test
