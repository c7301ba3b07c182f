#include "common/boxes/objects.hpp"
#include "common/tracks/mot_text.hpp"
#include "common/tracks/sequences.hpp"
#include "measures.hpp"
#include "toolkit/sdk.hpp"

namespace mot_scores {
namespace {

namespace fs = common::fs;

const std::string kFound = "found.";

class Mot {
 public:
  explicit Mot(const tk::Setup& setup)
      : distractors_(setup.options["distractors"].list<int64_t>()) {}

  static void tally(const tk::Record& truth, const tk::Record& prediction, tk::Record& tally) {
    if (!truth.has("track_ids"))
      throw tk::BadInput(
          "it needs labels that follow objects through frames, as the format mot has");
    if (!prediction.has("track_ids")) throw tk::BadInput("it scores tracks; add --track");
    common::write_truth(tally, common::read_objects(truth));
    tally.set("track_ids", truth["track_ids"]);
    for (const char* name : {"boxes", "labels", "track_ids"})
      tally.set(kFound + name, prediction[name]);
    tally.set_text("sequence", common::sequence_of(truth));
  }

  static void summarize(const std::vector<tk::Record>& tallies, const tk::NodeWriter& results) {
    std::map<std::string, std::vector<Frame>> sequences;
    for (const tk::Record& tally : tallies) {
      tk::Record found;
      for (const char* name : {"boxes", "labels", "track_ids"})
        found.set(name, tally[kFound + name]);
      Frame& frame = sequences[tally.text("sequence")].emplace_back();
      add_sightings(tally, frame.truths, frame.excuses);
      add_sightings(found, frame.found, frame.found);
    }
    Totals totals;
    for (auto& [name, frames] : sequences) totals.add(std::move(frames));
    totals.write(results);
  }

  void score_files(const std::string& truth, const std::string& predictions,
                   const tk::NodeWriter& results) const {
    Totals totals;
    if (!fs::is_directory(truth)) {
      if (fs::is_directory(predictions))
        throw tk::BadInput(predictions,
                           ": --truth names one sequence's file, so name one file of tracks");
      totals.add(read_sequence(truth, predictions));
    } else {
      const std::vector<fs::path> sequences = common::find_mot_sequences(truth);
      if (sequences.empty())
        throw tk::BadInput(truth, ": neither it nor a folder in it has gt/gt.txt");
      for (const fs::path& sequence : sequences) {
        const fs::path folder = fs::weakly_canonical(truth / sequence);
        totals.add(
            read_sequence(folder / "gt/gt.txt",
                          sequences.size() == 1 && !fs::is_directory(predictions)
                              ? fs::path(predictions)
                              : predictions / fs::path(folder.filename().string() + ".txt")));
      }
    }
    totals.write(results);
  }

 private:
  static void add_sightings(const tk::Record& record, std::vector<Sighting>& counted,
                            std::vector<Sighting>& ignored) {
    const std::vector<common::Object> objects = common::read_objects(record);
    const std::vector<int64_t> ids = common::track_ids_of(record);
    for (size_t i = 0; i < objects.size(); ++i)
      (objects[i].ignored() ? ignored : counted)
          .push_back({ids.at(i), objects[i].box, objects[i].label});
  }

  /// Files of tracks have no classes, so the truth's are not compared.
  std::vector<Frame> read_sequence(const fs::path& truth, const fs::path& predictions) const {
    std::map<int64_t, Frame> frames;
    for (const auto& [number, rows] : common::read_mot_text(truth)) {
      Frame& frame = frames[number];
      for (const common::MotRow& row : rows) {
        const bool excuses = std::ranges::count(distractors_, row.label) > 0;
        (row.counts ? frame.truths
         : excuses  ? frame.excuses
                    : frame.unscored)
            .push_back({row.id, row.box});
      }
    }
    if (frames.empty()) throw tk::BadInput(truth.string(), ": it has no boxes");
    for (const auto& [number, rows] : common::read_mot_text(predictions)) {
      for (const common::MotRow& row : rows) frames[number].found.push_back({row.id, row.box});
    }
    std::vector<Frame> sequence;
    sequence.reserve(frames.size());
    for (auto& [number, frame] : frames) sequence.push_back(std::move(frame));
    return sequence;
  }

  std::vector<int64_t> distractors_;
};

}  // namespace
}  // namespace mot_scores

TK_PLUGIN(tk::metric<mot_scores::Mot>("mot"))
