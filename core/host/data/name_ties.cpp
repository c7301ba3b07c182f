#include "host/data/name_ties.hpp"

#include <algorithm>
#include <regex>

namespace toolkit {
namespace {

struct NamingConvention {
  const char* meaning;
  Certainty certainty;
  Strings hints;        ///< A name without any of these is not worth the slow search.
  const char* pattern;  ///< Over the name in lower case. Its first capture is the key.
};

/// A guess includes the folder in its key, since each split's folder may count from 1 again.
std::vector<NamingConvention> naming_conventions() {
  return {
      // BIDS: sub-01_ses-2_T1w
      {"of one subject",
       Certainty::kCertain,
       {"sub-"},
       R"((?:^|[^a-z0-9])sub-([a-z]*\d[a-z0-9]*|[a-z]+(?=[_/][a-z]+-)))"},
      // Roboflow: cat_jpg.rf.HASH.jpg
      {"copies of one photo", Certainty::kLikely, {".rf."}, R"((?:^|/)([^/]+?)\.rf\.)"},
      // walk.mp4/000012.jpg, walk_mp4-12.jpg, walk.mp4#t=1.5.jpg
      {"frames of one video",
       Certainty::kLikely,
       {"mp4", "mov", "avi", "mkv", "webm", "m4v"},
       R"((?:^|/)([^/]+?)[._](?:mp4|mov|avi|mkv|webm|m4v)[-_/#.](?:t=|frame[-_]?)?\d)"},
      // walk_frame_012.jpg, walk/frame12.jpg, case7_slice_40.png
      {"frames or slices of one recording",
       Certainty::kGuessed,
       {"frame", "slice"},
       R"(^((?:.*?[^a-z])??(?:frame|slice))[-_ ]?\d)"},
      // patient12_left.png, video_3/0001.jpg
      {"of one patient or video",
       Certainty::kGuessed,
       {"patient", "subject", "video", "clip", "seq"},
       R"(^((?:.*[^a-z])?(?:patient|subject|video|clip|seq|sequence)[-_ ]?\d+))"},
  };
}

}  // namespace

std::string source_name(const std::string& name) {
  const size_t mark = name.find_last_not_of("0123456789");
  const bool is_counted = mark != std::string::npos && name[mark] == '#' && mark + 1 < name.size();
  // Without a suffix it is no file, and "case#1" has nothing to do with "case#2".
  return is_counted && name.find('.', name.rfind('/', mark) + 1) < mark ? name.substr(0, mark)
                                                                        : name;
}

std::vector<Tie> ties_by_name(const Strings& names) {
  std::vector<Tie> ties{{"of one photo", Certainty::kCertain}};
  Strings lowered;
  lowered.reserve(names.size());
  for (const std::string& name : names) {
    ties[0].keys.push_back(source_name(name));
    lowered.push_back(lowercase(name));
  }
  for (const NamingConvention& convention : naming_conventions()) {
    const std::regex pattern(convention.pattern);
    Tie tie{convention.meaning, convention.certainty};
    for (const std::string& name : lowered) {
      const auto is_in_name = [&](const std::string& hint) {
        return name.find(hint) != std::string::npos;
      };
      std::smatch match;
      const bool follows = std::ranges::any_of(convention.hints, is_in_name) &&
                           std::regex_search(name, match, pattern);
      tie.keys.push_back(follows ? match.str(1) : "");
    }
    ties.push_back(std::move(tie));
  }
  return ties;
}

}  // namespace toolkit
