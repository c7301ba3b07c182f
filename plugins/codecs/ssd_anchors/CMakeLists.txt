toolkit_add_plugin(ssd_anchors SOURCES anchors.cpp small_boxes.cpp ssd_anchors.cpp LIBRARIES plugin_common)
