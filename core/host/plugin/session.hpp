#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "host/base/monitor.hpp"
#include "host/plugin/call.hpp"

namespace toolkit {

class DeviceConstants;
class Reader;
class Registry;

inline tk_source source_at(const char* path) { return {sizeof(tk_source), path, nullptr, 0}; }

/// What the components of one piece of work share. It must outlive them. Thread-safe.
class Session : public Monitor {
 public:
  Session(const Registry& registry, Reporter& reporter, const std::atomic<bool>& stop);
  /// The same plugins and stop flag, with other messages.
  Session(const Session& parent, Reporter& reporter);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  const Registry& registry() const { return registry_; }
  DeviceConstants& constants() { return *constants_; }

  /// The first record that its reader makes of `source`. With `defers`, its image may be deferred.
  tk_record read(const tk_source& source, bool defers = false);
  /// Throws if no reader claims the path.
  const Reader& reader_of(const std::string& path);

 private:
  const Registry& registry_;
  std::unique_ptr<DeviceConstants> constants_;

  std::mutex readers_mutex_;
  std::map<std::string, std::unique_ptr<Reader>> readers_;
};

}  // namespace toolkit
