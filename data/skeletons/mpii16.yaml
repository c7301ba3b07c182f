# MPII's joints. It has no sigmas of its own.
names: [right_ankle, right_knee, right_hip, left_hip, left_knee, left_ankle, pelvis, thorax, neck,
  head, right_wrist, right_elbow, right_shoulder, left_shoulder, left_elbow, left_wrist]
flip_pairs: [[0, 5], [1, 4], [2, 3], [10, 15], [11, 14], [12, 13]]
limbs: [[0, 1], [1, 2], [2, 6], [3, 6], [3, 4], [4, 5], [6, 7], [7, 8], [8, 9], [8, 12], [8, 13],
  [10, 11], [11, 12], [13, 14], [14, 15]]
upper_body: [7, 8, 9, 10, 11, 12, 13, 14, 15]
