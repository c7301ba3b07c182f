#include "host/components/session.hpp"

#include "host/components/kinds.hpp"
#include "host/config/recipe.hpp"
#include "host/loader/registry.hpp"

namespace toolkit {

Session::Session(const Registry& registry, Reporter& reporter, const std::atomic<bool>& stop)
    : registry_(registry), reporter_(reporter), stop_(stop) {}

Session::Session(const Session& parent, Reporter& reporter)
    : Session(parent.registry_, reporter, parent.stop_) {}

Session::~Session() = default;

void Session::throw_if_stopped() const {
  if (stop_requested()) throw Cancelled("interrupted");
}

std::string Session::reader_name(const std::string& path) const {
  const std::string name = lowercase(path);
  for (const ComponentInfo* reader : registry_.components("reader")) {
    for (const std::string& suffix : reader->suffixes) {
      if (name.ends_with(suffix)) return reader->name;
    }
  }
  return "";
}

bool Session::can_read(const std::string& path) const { return !reader_name(path).empty(); }

Record Session::read(const tk_source& source) {
  const std::string name = reader_name(source.path);
  if (name.empty()) {
    Strings suffixes;
    for (const ComponentInfo* reader : registry_.components("reader")) {
      suffixes.push_back(join(reader->suffixes, " "));
    }
    throw InputError("{}: no reader takes this kind of file; the suffixes known are {}",
                     source.path, join(suffixes, " "));
  }
  const Reader* reader = nullptr;
  {
    const std::lock_guard lock(readers_mutex_);
    std::unique_ptr<Reader>& cached = readers_[name];
    if (!cached) cached = std::make_unique<Reader>(*this, Json{{"use", name}});
    reader = cached.get();
  }
  std::vector<Record> records = reader->read(source);
  if (records.empty()) throw InputError("{}: the file holds nothing", source.path);
  records.front().texts["path"] = source.path;
  return std::move(records.front());
}

void Session::add_problem(Problem problem) {
  const std::lock_guard lock(problems_mutex_);
  if (seen_problems_.emplace(problem.place, problem.message).second) {
    problems_.push_back(std::move(problem));
  }
}

std::vector<Problem> Session::take_problems() {
  const std::lock_guard lock(problems_mutex_);
  return std::exchange(problems_, {});
}

}  // namespace toolkit
