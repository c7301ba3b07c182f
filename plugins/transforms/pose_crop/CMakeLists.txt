toolkit_add_plugin(pose_crop SOURCES pose_crop.cpp LIBRARIES plugin_pose OpenCV::OpenCV)
