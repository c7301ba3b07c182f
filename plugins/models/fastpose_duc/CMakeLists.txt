toolkit_add_pose_model(fastpose_duc "convolutions: [1, 1, 1]")
