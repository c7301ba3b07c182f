toolkit_add_plugin(pose_planner SOURCES pose_planner.cpp start.cpp survey.cpp
  LIBRARIES plugin_plan plugin_pose)
