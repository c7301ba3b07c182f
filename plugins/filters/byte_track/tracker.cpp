#include "tracker.hpp"

#include "common/tracks/matching.hpp"

namespace byte_track {
namespace {

constexpr double kStartsTrack = 0.6;
constexpr double kDuplicateOverlap = 0.85;

}  // namespace

template <class Pick>
void Tracker::associate(const Pick& takes_part, std::vector<Detection>& free, const Round& round) {
  std::vector<Track*> tracks;
  for (Track& track : tracks_) {
    if (takes_part(track)) tracks.push_back(&track);
  }
  const auto gain = [&](size_t t, size_t d) {
    if (tracks[t]->label != free[d].label) return 0.0;
    return iou(tracks[t]->motion.box(), free[d].box) * (round.weighs_scores ? free[d].score : 1) -
           round.least_similarity;
  };
  std::vector<bool> taken(free.size());
  for (const auto& [t, d] : common::best_pairs(tracks.size(), free.size(), gain)) {
    Track& track = *tracks[t];
    track.motion.correct(free[d].box);
    track.last_frame = frame_;
    track.row = free[d].row;
    if (track.id == 0) track.id = ++last_id_;
    taken[d] = true;
  }
  std::vector<Detection> left;
  for (size_t d = 0; d < free.size(); ++d) {
    if (!taken[d]) left.push_back(free[d]);
  }
  free = std::move(left);
}

/// Of a track in sight and a lost one in the same place, the one that has lived longer stays.
void Tracker::drop_duplicates() {
  const auto age = [](const Track& track) { return track.last_frame - track.first_frame; };
  std::vector<Track> kept;
  for (const Track& track : tracks_) {
    const bool in_sight = track.last_frame == frame_;
    const auto outlives = [&](const Track& other) {
      return (other.last_frame == frame_) != in_sight && other.label == track.label &&
             (in_sight ? age(other) >= age(track) : age(other) > age(track)) &&
             iou(track.motion.box(), other.motion.box()) > kDuplicateOverlap;
    };
    if (std::ranges::none_of(tracks_, outlives)) kept.push_back(track);
  }
  tracks_ = std::move(kept);
}

std::vector<Sighting> Tracker::step(const std::vector<Detection>& detections) {
  ++frame_;
  std::vector<Detection> confident;
  std::vector<Detection> doubtful;
  for (const Detection& detection : detections)
    (detection.score > kConfident ? confident : doubtful).push_back(detection);
  for (Track& track : tracks_) {
    if (track.id != 0) track.motion.predict(track.last_frame == frame_ - 1);
  }
  associate([](const Track& track) { return track.id != 0; }, confident, {0.2, true});
  associate([&](const Track& track) { return track.id != 0 && track.last_frame == frame_ - 1; },
            doubtful, {0.5, false});
  associate([](const Track& track) { return track.id == 0; }, confident, {0.3, true});
  std::erase_if(tracks_, [&](const Track& track) {
    return track.id == 0 || frame_ - track.last_frame > patience_;
  });
  for (const Detection& detection : confident) {
    if (detection.score < kStartsTrack) continue;
    tracks_.push_back({Motion(detection.box), detection.label, frame_, frame_, detection.row,
                       frame_ == 1 ? ++last_id_ : 0});
  }
  drop_duplicates();
  std::vector<Sighting> sightings;
  for (const Track& track : tracks_) {
    if (track.id != 0 && track.last_frame == frame_)
      sightings.push_back({track.row, track.id, track.motion.box()});
  }
  return sightings;
}

}  // namespace byte_track
