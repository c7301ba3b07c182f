# The body and feet of Halpe: the first 26 of its 136 joints.
names: [nose, left_eye, right_eye, left_ear, right_ear, left_shoulder, right_shoulder, left_elbow,
  right_elbow, left_wrist, right_wrist, left_hip, right_hip, left_knee, right_knee, left_ankle,
  right_ankle, head, neck, hip, left_big_toe, right_big_toe, left_small_toe, right_small_toe,
  left_heel, right_heel]
flip_pairs: [[1, 2], [3, 4], [5, 6], [7, 8], [9, 10], [11, 12], [13, 14], [15, 16],
  [20, 21], [22, 23], [24, 25]]
limbs: [[0, 1], [0, 2], [1, 3], [2, 4], [5, 7], [7, 9], [6, 8], [8, 10], [11, 13], [13, 15],
  [12, 14], [14, 16], [5, 18], [6, 18], [17, 18], [18, 19], [19, 11], [19, 12], [15, 24], [16, 25],
  [20, 24], [22, 24], [21, 25], [23, 25]]
sigmas: [0.026, 0.025, 0.025, 0.035, 0.035, 0.079, 0.079, 0.072, 0.072, 0.062, 0.062, 0.107, 0.107,
  0.087, 0.087, 0.089, 0.089, 0.08, 0.08, 0.08, 0.089, 0.089, 0.089, 0.089, 0.089, 0.089]
upper_body: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 17, 18]
annotated_joints: 136
least_visibility: 0.35
