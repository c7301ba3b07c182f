#include "complaints.hpp"

#include <iostream>
#include <mutex>
#include <utility>

#include "common/files/files.hpp"

namespace volume_io {
namespace {

thread_local std::string* listener = nullptr;

class Switch : public std::streambuf {
 public:
  explicit Switch(std::streambuf* usual) : usual_(usual) {}

 private:
  std::streamsize xsputn(const char* text, std::streamsize count) override {
    if (listener == nullptr) return usual_ != nullptr ? usual_->sputn(text, count) : count;
    listener->append(text, count);
    return count;
  }
  int_type overflow(int_type letter) override {
    const char byte = traits_type::to_char_type(letter);
    const bool taken = letter == traits_type::eof() || xsputn(&byte, 1) == 1;
    return taken ? traits_type::not_eof(letter) : traits_type::eof();
  }
  int sync() override { return listener == nullptr && usual_ != nullptr ? usual_->pubsync() : 0; }

  std::streambuf* usual_;
};

}  // namespace

Complaints::Complaints() : outer_(std::exchange(listener, &text_)) {
  static std::once_flag installed;
  std::call_once(installed, [] {
    // Never freed, since the streams are in use until the process ends.
    std::cout.rdbuf(new Switch(std::cout.rdbuf()));
    std::cerr.rdbuf(new Switch(std::cerr.rdbuf()));
  });
}

Complaints::~Complaints() { listener = outer_; }

std::string Complaints::first_line() const {
  const std::string_view text = common::trim(text_);
  return std::string(text.substr(0, text.find('\n')));
}

}  // namespace volume_io
