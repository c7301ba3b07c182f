toolkit_add_plugin(hugging_face SOURCES hugging_face.cpp labels.cpp networks.cpp vitpose.cpp
  LIBRARIES plugin_pose)
