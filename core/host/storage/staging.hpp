// Local copies of what is in object storage.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "host/base/address.hpp"
#include "host/base/error.hpp"
#include "host/base/files.hpp"
#include "host/base/monitor.hpp"
#include "host/base/text.hpp"

namespace toolkit {

/// Locks the file, waiting while another process has it, and saying so if that takes long.
void wait_for_lock(const File& file, Monitor& monitor, const std::string& waiting_for);

/// Calls `fetch` with a folder of the user's cache that belongs to the address and the purpose, and
/// returns the path that it returns. Processes take turns, and one that was running already when a
/// fetch ended takes that one's result: so ranks that start together fetch once.
fs::path fetch_once(Monitor& monitor, const Address& address, const std::string& purpose,
                    const std::function<fs::path(const fs::path& folder)>& fetch);

/// Lets the processes that this one goes on to start take what it has fetched. It sets a variable,
/// so no other thread may be running.
void share_fetches_with_children();

/// A local path as it is, and for an address an up-to-date copy of that file or folder. With
/// `choices`, a folder stands for the first of those files that it has.
fs::path staged(Monitor& monitor, const std::string& place, const Strings& choices = {});

/// The local folder of a run at that address: runs/<remote>/<path>.
fs::path local_counterpart(const Address& address);

/// A file or folder of results, which may be in object storage.
class Destination {
 public:
  /// Throws if the storage cannot be reached.
  Destination(Monitor& monitor, const std::string& place);
  Destination(const Destination&) = delete;
  Destination& operator=(const Destination&) = delete;
  /// Says where the results are, if there are some that were not uploaded.
  ~Destination();

  /// Where to write. Empty if `place` is.
  const fs::path& local() const { return local_; }
  /// Where that is uploaded to; "" if nowhere.
  std::string address() const { return address_ ? address_->text() : ""; }
  /// Uploads what was written, if it is to be, and then removes the local copy.
  void deliver() const;

 private:
  Monitor& monitor_;
  std::optional<Address> address_;
  fs::path local_;
  mutable bool has_named_local_ = false;
};

}  // namespace toolkit
