#include "host/report/tensorboard.hpp"

#include <bit>
#include <chrono>

#include <boost/crc.hpp>
#include <fcntl.h>
#include <fmt/format.h>
#include <protozero/pbf_writer.hpp>
#include <unistd.h>

namespace toolkit {
namespace {

// Field numbers of TensorFlow's Event, Summary and Summary.Value messages.
constexpr uint32_t kWallTime = 1;
constexpr uint32_t kStep = 2;
constexpr uint32_t kFileVersion = 3;
constexpr uint32_t kSummary = 5;
constexpr uint32_t kValue = 1;
constexpr uint32_t kTag = 1;
constexpr uint32_t kSimpleValue = 2;

double wall_time() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

template <class T>
std::string little_endian(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

/// The bytes followed by their masked CRC-32C, as a TFRecord has its length and its data.
std::string with_checksum(const std::string& bytes) {
  boost::crc_optimal<32, 0x1EDC6F41, 0xFFFFFFFF, 0xFFFFFFFF, true, true> crc;
  crc.process_bytes(bytes.data(), bytes.size());
  return bytes + little_endian<uint32_t>(std::rotr<uint32_t>(crc.checksum(), 15) + 0xA282EAD8);
}

}  // namespace

EventFile::EventFile(const fs::path& folder)
    : file_(folder / fmt::format("events.out.tfevents.{:.6f}.{}", wall_time(), getpid()),
            O_WRONLY | O_CREAT | O_APPEND) {
  std::string bytes;
  protozero::pbf_writer event(bytes);
  event.add_double(kWallTime, wall_time());
  event.add_string(kFileVersion, "brain.Event:2");
  append(bytes);
}

void EventFile::add(int64_t step, const std::string& group, const Terms& scalars) {
  std::string bytes;
  protozero::pbf_writer event(bytes);
  event.add_double(kWallTime, wall_time());
  event.add_int64(kStep, step);
  {
    protozero::pbf_writer summary(event, kSummary);
    for (const auto& [name, number] : scalars) {
      protozero::pbf_writer value(summary, kValue);
      value.add_string(kTag, fmt::format("{}/{}", group, name));
      value.add_float(kSimpleValue, static_cast<float>(number));
    }
  }
  append(bytes);
}

void EventFile::append(const std::string& event) {
  file_.append(with_checksum(little_endian<uint64_t>(event.size())) + with_checksum(event));
}

}  // namespace toolkit
