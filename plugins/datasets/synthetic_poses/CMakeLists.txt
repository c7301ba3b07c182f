toolkit_add_plugin(synthetic_poses SOURCES synthetic_poses.cpp LIBRARIES plugin_pose OpenCV::OpenCV)
