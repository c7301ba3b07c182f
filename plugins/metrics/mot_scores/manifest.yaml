name: mot_scores
version: 0.1.0
abi: "1.1"
summary: the scores of multi-object tracking

components:
  - kind: metric
    name: mot
    summary: MOTA, IDF1 and HOTA, with their parts, as TrackEval gives them
    options:
      distractors: {type: int_list, default: [2, 7, 8, 12], min: 1, help: "in files, a truth that is left out and of one of these classes excuses a track's box; MOT20 adds 6"}
