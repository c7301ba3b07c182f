toolkit_add_plugin(mask_overlays SOURCES mask_overlays.cpp LIBRARIES plugin_common OpenCV::OpenCV)
