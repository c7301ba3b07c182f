toolkit_add_plugin(box_overlays SOURCES box_overlays.cpp LIBRARIES plugin_common OpenCV::OpenCV)
