#include "host/plugin/session.hpp"

#include "host/ops/constants.hpp"
#include "host/plugin/claims.hpp"
#include "host/plugin/kinds.hpp"
#include "host/record/npy.hpp"
#include "host/record/pixels.hpp"

namespace toolkit {

Session::Session(const Registry& registry, Reporter& reporter, const std::atomic<bool>& stop)
    : Monitor(reporter, stop),
      registry_(registry),
      constants_(std::make_unique<DeviceConstants>()) {}

Session::Session(const Session& parent, Reporter& reporter)
    : Session(parent.registry_, reporter, parent.stop_flag()) {}

Session::~Session() = default;

const Reader& Session::reader_of(const std::string& path) {
  const ComponentInfo* claimant = claim_of(registry_, path).reader;
  if (claimant == nullptr) {
    if (is_folder(path))
      throw InputError("{}: the folder holds no file of a readable kind, and no series of slices",
                       path);
    if (!fs::path(path).has_extension() && !is_present(path))
      throw InputError("{}: no such file or folder", path);
    Strings suffixes;
    for (const ComponentInfo* reader : registry_.components("reader")) {
      suffixes.push_back(join(reader->suffixes, " "));
    }
    throw InputError("{}: no reader takes this kind of file; the suffixes known are {} {}", path,
                     join(suffixes, " "), kArraySuffix);
  }
  const std::lock_guard lock(readers_mutex_);
  std::unique_ptr<Reader>& cached = readers_[claimant->name];
  if (!cached) cached = std::make_unique<Reader>(*this, Json{{"use", claimant->name}});
  return *cached;
}

Record Session::read(const tk_source& source, bool defers) {
  std::vector<Record> records = lowercase(source.path).ends_with(kArraySuffix)
                                    ? std::vector{read_npy_image(source)}
                                    : reader_of(source.path).read(source, defers);
  if (records.empty()) throw InputError("{}: the file holds nothing", source.path);
  records.front().texts["path"] = source.path;
  mark_unscaled(records.front());
  return std::move(records.front());
}

}  // namespace toolkit
