# COCO's joints. docs/pose.md explains the keys.
names: [nose, left_eye, right_eye, left_ear, right_ear, left_shoulder, right_shoulder, left_elbow,
  right_elbow, left_wrist, right_wrist, left_hip, right_hip, left_knee, right_knee, left_ankle,
  right_ankle]
flip_pairs: [[1, 2], [3, 4], [5, 6], [7, 8], [9, 10], [11, 12], [13, 14], [15, 16]]
limbs: [[0, 1], [0, 2], [1, 3], [2, 4], [5, 7], [7, 9], [6, 8], [8, 10], [11, 13], [13, 15],
  [12, 14], [14, 16], [5, 6], [5, 11], [6, 12]]
sigmas: [0.026, 0.025, 0.025, 0.035, 0.035, 0.079, 0.079, 0.072, 0.072, 0.062, 0.062, 0.107, 0.107,
  0.087, 0.087, 0.089, 0.089]
upper_body: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10]
