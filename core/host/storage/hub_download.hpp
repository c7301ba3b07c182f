#pragma once

#include <string>

#include "host/base/error.hpp"
#include "host/base/files.hpp"
#include "host/base/monitor.hpp"

namespace toolkit {

/// Where the hub is, and who we are to it.
struct HubEndpoint {
  /// From HF_ENDPOINT.
  static HubEndpoint from_environment(std::string token);

  std::string url;    ///< Without credentials, so it may be shown.
  std::string login;  ///< USER:PASSWORD, as it stood in the URL. It goes before the token.
  std::string token;
};

/// What the hub said of a file. Each is "" if it did not.
struct HubAnswer {
  std::string commit;
  std::string hash;  ///< The file's SHA-256, or for a small file git's name for it.
  bool was_resumed = false;
  std::string tag{};  ///< Its entity tag, which may be anything.
};

/// The hub has no such file, or no such model.
struct NotOnHub : InputError {
  using InputError::InputError;
};

/// Downloads `route` below the endpoint into `partial`, going on from what an earlier attempt left
/// there if that is of the same file. Tries again after faults that may pass. Credentials go to the
/// endpoint alone, and not to where it redirects.
HubAnswer download_from_hub(Monitor& monitor, const HubEndpoint& endpoint, const std::string& route,
                            const fs::path& partial);

/// Removes `partial`, and what is kept beside it.
void discard_download(const fs::path& partial);

}  // namespace toolkit
