#include "host/infer/outputs.hpp"

namespace toolkit {
namespace {

/// Leaves room for suffixes within the 255 bytes of a file's name, and cuts no letter in two.
std::string shortened(const std::string& name) {
  size_t length = std::min<size_t>(name.size(), 230);
  while (length > 0 && (name[length] & 0xC0) == 0x80) --length;
  return name.substr(0, length);
}

/// Names come from users' files, and must not lead out of the folder.
std::string confined(const fs::path& stem) {
  fs::path safe;
  for (const fs::path& whole : stem.relative_path()) {
    const std::string part = shortened(whole);
    if (!part.empty() && part != "." && part != "..") safe /= part;
  }
  return safe.empty() ? "unnamed" : safe.string();
}

}  // namespace

Outputs::Outputs(Session& session, const std::vector<Json>& entries, const Json& description,
                 const fs::path& folder) {
  fs::create_directories(folder);
  for (const Json& entry : entries)
    writers_.emplace_back(session, entry, description, folder.string());
}

void Outputs::write(Record source, const Record& prediction) {
  const std::string given = source.text("stem");
  const std::string wanted =
      confined(given.empty() ? fs::path(source.text("name")).stem() : fs::path(given));
  std::string stem = wanted;
  // A frame's stem has its video's name and its number, and remembering each would take ever more
  // memory.
  const bool is_frame = !source.text("video").empty();
  for (int copy = 2; !is_frame && !stems_.insert(stem).second; ++copy)
    stem = fmt::format("{}-{}", wanted, copy);
  source.texts["stem"] = last_stem_ = stem;
  if (is_frame) source.texts["video"] = confined(source.text("video"));
  for (Writer& writer : writers_) writer.write(source, prediction);
}

void Outputs::finish() {
  for (Writer& writer : writers_) writer.finish();
}

}  // namespace toolkit
