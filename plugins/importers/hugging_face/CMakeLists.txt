toolkit_add_plugin(hugging_face SOURCES hugging_face.cpp labels.cpp networks.cpp rfdetr.cpp vitpose.cpp
  LIBRARIES plugin_pose)
