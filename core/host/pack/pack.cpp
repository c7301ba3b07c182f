#include "host/pack/pack.hpp"

#include <fcntl.h>

#include "host/data/fingerprint.hpp"
#include "host/data/pack_index.hpp"
#include "host/manifest/registry.hpp"
#include "host/pack/identity.hpp"
#include "host/pack/open_dataset.hpp"
#include "host/pack/samples.hpp"
#include "host/recipe/migration.hpp"
#include "host/recipe/places.hpp"
#include "host/storage/mirror.hpp"
#include "host/storage/staging.hpp"

namespace toolkit {
namespace {

constexpr uint64_t kUsualShardBytes = uint64_t{256} << 20;

/// What the summary says of the source, with the paths that this user knows.
Json origin_of(const Json& summary) { return reveal_paths(member(summary, "source"), {}); }

/// The value that the shards were packed with, also for an option that did not exist then.
Json packed_option(const Json& origin, const Option& option) {
  const Json& version = member(origin, "recipe_version");
  const Json recipe = migrate_with_weights(
      {{"version",
        version.is_number_integer() ? std::min(version.get<int64_t>(), recipe_version()) : 1},
       {"dataset", member(origin, "dataset")}},
      kPackIndex);
  const Json& entry = recipe["dataset"];
  return entry.contains(option.name) ? entry[option.name] : option.default_value;
}

/// Also where this user cannot tell which path the packed one hides.
bool is_packed_with(const Json& origin, const Option& option, const Json& value) {
  const auto hidden = [&](const Json& own) {
    return hide_paths({{"dataset", {{option.name, own}}}});
  };
  return hidden(packed_option(origin, option)) == hidden(value);
}

/// A place is remembered by the way from the dataset's anchor, so that all can move. A way by the
/// root would spell out a path of this machine, so that place is remembered as the source is.
fs::path way_to(const fs::path& place, const fs::path& anchor) {
  const fs::path whole = fs::weakly_canonical(place);
  const fs::path from = fs::weakly_canonical(anchor);
  const auto shared = std::distance(whole.begin(), std::ranges::mismatch(whole, from).in1);
  return shared > 1 ? whole.lexically_relative(from) : whole;
}

bool is_unchanged(Session& session, const Json& origin, const fs::path& source,
                  const fs::path& folder) {
  const Json& places = member(origin, "places");
  return places.is_array() && std::ranges::all_of(places, [&](const Json& place) {
           const Json& path = member(place, "path");
           const Watched watched{path.is_null() ? source : anchor_of(source) / from_lossless(path),
                                 member(place, "deep") == true, folder};
           return has_fingerprint(session, watched, place);
         });
}

/// One dataset, and the local folder that it is to be packed into.
class Packing {
 public:
  Packing(Session& session, const Recipe& recipe, const PackRequest& request, fs::path folder)
      : session_(session),
        recipe_(recipe),
        request_(request),
        source_(staged(session, recipe.text("data.path"))),
        folder_(std::move(folder)),
        format_(session.registry().component("dataset", recipe.text("dataset.use"))) {
    if (is_packed(source_)) throw InputError("{}: it is packed already", recipe.text("data.path"));
    if (is_same_file(source_, folder_))
      throw InputError("{}: the shards need a folder of their own", folder_.string());
    if (fs::is_regular_file(folder_))
      throw InputError("{}: it is a file; name a folder for the shards", folder_.string());
  }

  /// Returns whether it had to write.
  bool ensure() {
    // Without the lock at first, since a folder that is ready may be read-only.
    if (reason_to_pack().empty()) return false;
    const std::unique_ptr<File> lock = lock_folder();
    const std::string reason = reason_to_pack();
    if (reason.empty()) return false;
    session_.reporter().info("Packing the data into {}, as {}", request_.out, reason);
    write();
    return true;
  }

 private:
  std::unique_ptr<File> lock_folder() const {
    fs::create_directories(folder_);
    auto lock = std::make_unique<File>(folder_ / ".lock", O_RDWR | O_CREAT);
    wait_for_lock(*lock, session_, "packing into " + request_.out);
    return lock;
  }

  std::string plugin_version() const {
    return session_.registry().plugin(format_.plugin).manifest.version;
  }

  /// "" if there is none.
  std::string reason_to_pack() const {
    const Json summary = read_pack_summary(folder_);
    if (summary.is_null()) return is_packed(folder_) ? "its index is damaged" : "it has no shards";
    const Json origin = origin_of(summary);
    const Json& classes = recipe_.at("data.classes");
    if (classes != (classes.empty() ? member(origin, "classes")
                                    : member(member(summary, "description"), "classes"))) {
      return "its shards have other classes";
    }
    const auto is_same = [&](const Option& option) {
      return is_packed_with(origin, option, recipe_.at("dataset." + option.name));
    };
    if (member(member(origin, "dataset"), "use") != recipe_.at("dataset.use") ||
        !std::ranges::all_of(format_.options, is_same) ||
        member(origin, "version") != plugin_version() ||
        (member(origin, "skip_bad") == true && !recipe_.get<bool>("data.skip_bad")) ||
        (request_.shard_bytes && member(origin, "shard_bytes") != *request_.shard_bytes)) {
      return "its shards were made with other options";
    }
    if (!is_unchanged(session_, origin, source_, folder_)) return "the data has changed";
    for (const Json& shard : member(summary, "shards")) {
      if (!is_whole(shard))
        return fmt::format("{} is missing or damaged", to_display(member(shard, "file")));
    }
    return "";
  }

  bool is_whole(const Json& shard) const {
    const std::string name = to_display(member(shard, "file"));
    std::error_code absent;
    return is_shard_name(name) && member(shard, "bytes") == fs::file_size(folder_ / name, absent) &&
           (!request_.verify ||
            member(shard, "checksum") == checksum_of_file(session_, folder_ / name));
  }

  /// What the dataset reads besides its own folder, and whether the folders within count too.
  std::map<fs::path, bool> other_places(const Json& declared,
                                        const std::set<fs::path>& folders) const {
    std::map<fs::path, bool> places;
    const auto add = [&](const fs::path& path, bool deep) {
      if (path.empty()) return;
      const fs::path way = fs::absolute(path).lexically_normal().lexically_relative(
          anchor_of(source_).lexically_normal());
      const bool is_covered = fs::is_directory(source_) &&
                              (way == "." || std::ranges::none_of(way, [](const fs::path& part) {
                                 return part.string().starts_with('.');
                               }));
      if (!is_covered) places[way_to(path, anchor_of(source_))] |= deep;
    };
    if (source_.empty()) return places;
    for (const fs::path& folder : folders) add(folder, false);
    for (const Json& path : declared) add(to_display(path), true);
    for (const Option& option : format_.options) {
      if (option.type != "path") continue;
      // One path goes through this loop as a list of them does.
      for (const Json& path : recipe_.at("dataset." + option.name)) add(to_display(path), true);
    }
    return places;
  }

  /// Packing removes the shards that are there, which may be all that is left of their source.
  void require_no_other_dataset(const Dataset& dataset) const {
    const Json origin = origin_of(read_pack_summary(folder_));
    if (origin.is_null() || is_unchanged(session_, origin, source_, folder_)) return;
    const std::string earlier = from_lossless(member(origin, "path"));
    const std::string path = recipe_.text("data.path");
    const bool has_stayed = earlier == path ||
                            earlier == to_display(hide_paths({{"path", path}})["path"]) ||
                            is_same_file(earlier, path);
    if (has_stayed ? shares_names(folder_, dataset) : shares_samples(folder_, dataset)) return;
    throw InputError(
        "{}: it holds the shards of another dataset than {}; choose another folder, or remove them",
        public_form(request_.out), path.empty() ? dataset.label() : path);
  }

  void write() const {
    const bool skip_bad = recipe_.get<bool>("data.skip_bad");
    // Taken first, so that a change during the packing shows the next time.
    Json places = Json::array({fingerprint_of(session_, {source_, true, folder_})});
    places[0]["deep"] = true;
    const auto dataset =
        open_dataset(session_, recipe_, {{"sources", Json::array()}, {"object_masks", "optional"}});
    require_no_other_dataset(*dataset);
    report_problems(session_, skip_bad);

    const uint64_t shard_bytes = request_.shard_bytes.value_or(kUsualShardBytes);
    ShardWriter writer(session_, folder_, shard_bytes);
    const PackedSamples samples = pack_samples(session_, recipe_, *dataset, writer);
    report_problems(session_, skip_bad);

    Json description = dataset->description();
    for (const auto& [path, deep] : other_places(description["sources"], samples.folders)) {
      places.push_back(fingerprint_of(session_, {anchor_of(source_) / path, deep, folder_}));
      places.back().update(
          {{"deep", deep}, {"path", path.is_absolute() ? Json(path.string()) : lossless(path)}});
    }
    for (const char* key : {"sources", "input_size"}) description.erase(key);
    description["splits"] = samples.splits;
    if (!dataset->folds().is_null()) description["folds"] = dataset->folds();
    const Json origin{{"path", recipe_.text("data.path")},
                      {"dataset", recipe_.at("dataset")},
                      {"recipe_version", recipe_version()},
                      {"version", plugin_version()},
                      {"overlay", format_.overlay.empty() ? Json() : Json(format_.overlay)},
                      {"classes", recipe_.at("data.classes")},
                      {"skip_bad", skip_bad},
                      {"shard_bytes", shard_bytes},
                      {"places", places}};
    const Json shards = writer.finish();
    remember_places(origin);
    write_pack_index(folder_,
                     {{"source", hide_paths(origin)},
                      {"description", hide_paths(description)},
                      {"shards", shards},
                      {"ties", true}},
                     samples.lines);
    remove_other_shards(shards);
  }

  void remove_other_shards(const Json& shards) const {
    std::set<std::string> current;
    for (const Json& shard : shards) current.insert(shard["file"].get<std::string>());
    for (const fs::path& file : std::vector<fs::path>(fs::directory_iterator(folder_), {})) {
      if (is_shard_name(file.filename()) && !current.contains(file.filename())) fs::remove(file);
    }
  }

  Session& session_;
  const Recipe& recipe_;
  const PackRequest& request_;
  fs::path source_;
  fs::path folder_;
  const ComponentInfo& format_;
};

/// Brings the local copy and the remote folder up to date. Returns whether it had to pack.
bool pack_remotely(Session& session, const Address& address, Packing& packing,
                   const fs::path& copy) {
  const Rclone rclone(session);
  const Strings before = rclone.list(address);
  const bool has_index = std::ranges::count(before, kPackIndex) != 0;
  if (has_index) {
    session.reporter().info("Fetching {} into {}", address.text(), copy.string());
    mirror_folder(rclone, address, copy,
                  {"--max-depth=1", "--include=/*.tar", fmt::format("--include=/{}", kPackIndex)});
  }
  if (!packing.ensure() && has_index) return false;
  session.reporter().info("Uploading the shards to {}", address.text());
  // The index goes last, so that no reader meets one whose shards are missing.
  rclone.upload({"copy", "--include=/*.tar"}, copy, address);
  rclone.upload({"copyto"}, copy / kPackIndex, address / kPackIndex);
  for (const std::string& name : before) {
    if (is_shard_name(name) && !fs::exists(copy / name)) rclone.remove(address / name);
  }
  return true;
}

}  // namespace

Json pack_dataset(Session& session, const Recipe& request, const PackRequest& pack) {
  Json tree = with_dataset(session, request).tree();
  // Shards serve every fold.
  for (const char* key : {"shards", "fold"}) tree["data"][key] = nullptr;
  const Recipe recipe(tree, session.registry());

  fs::path folder = pack.out;
  bool written = false;
  if (is_remote(pack.out)) {
    const Address address(pack.out);
    const Json purpose{"shards", recipe.at("data.path"), recipe.at("dataset"),
                       recipe.at("data.classes"), recipe.at("data.skip_bad")};
    folder = fetch_once(session, address, to_text(purpose), [&](const fs::path& copy) {
      Packing packing(session, recipe, pack, copy);
      written = pack_remotely(session, address, packing, copy);
      return copy;
    });
  } else {
    written = Packing(session, recipe, pack, folder).ensure();
  }

  const Json summary = read_pack_summary(folder);
  uint64_t bytes = 0;
  for (const Json& shard : member(summary, "shards")) bytes += shard.at("bytes").get<uint64_t>();
  return {{"out", public_form(pack.out)},
          {"folder", folder.string()},
          {"written", written},
          {"format", recipe.at("dataset.use")},
          {"splits", member(member(summary, "description"), "splits")},
          {"shards", member(summary, "shards").size()},
          {"bytes", bytes}};
}

fs::path ready_data(Session& session, const Recipe& recipe) {
  const std::string shards = recipe.text("data.shards");
  if (shards.empty()) return staged(session, recipe.text("data.path"));
  return to_display(pack_dataset(session, recipe, {shards})["folder"]);
}

Json entry_for_packed(Session& session, const Recipe& recipe, const fs::path& folder) {
  Json entry{{"use", kPackedFormat}};
  const Json origin = origin_of(read_pack_summary(folder));
  if (origin.is_null()) return entry;  // The plugin says what is wrong.

  const std::string wanted = recipe.text("dataset.use");
  if (!wanted.empty() && wanted != kPackedFormat) {
    const auto refuse = [&](const std::string& key, const Json& packed) {
      throw InputError(
          "{}: it was packed with dataset.{}={}, but the recipe has {}; pack its source again, "
          "with the same --plugin, --config and --set",
          recipe.text("data.path"), key, to_display(packed),
          to_display(recipe.at("dataset." + key)));
    };
    if (const Json& use = member(member(origin, "dataset"), "use"); use != wanted)
      refuse("use", use);
    for (const Option& option : session.registry().component("dataset", wanted).options) {
      const Json& value = recipe.at("dataset." + option.name);
      if (value != option.default_value && !is_packed_with(origin, option, value))
        refuse(option.name, packed_option(origin, option));
    }
  }
  const fs::path source = from_lossless(member(origin, "path"));
  // With data.shards, that has been seen to.
  if (recipe.text("data.shards").empty() && source.is_absolute() && is_present(source) &&
      !is_unchanged(session, origin, source, folder)) {
    session.reporter().warn(
        "{0} has changed since it was packed; toolkit-data pack {1} --out {2} "
        "brings the shards up to date",
        source.string(), shell_word(source), shell_word(recipe.text("data.path")));
  }
  return entry;
}

Json overlay_for_data(Session& session, const Recipe& recipe) {
  if (const std::string use = recipe.text("dataset.use"); use != kPackedFormat) {
    const std::string& own = session.registry().component("dataset", use).overlay;
    return own.empty() ? Json() : Json{{"use", own}};
  }
  const Json summary = read_pack_summary(staged(session, recipe.text("data.path")));
  const Json& overlay = member(member(summary, "source"), "overlay");
  return overlay.is_string() ? Json{{"use", overlay}} : Json();
}

}  // namespace toolkit
