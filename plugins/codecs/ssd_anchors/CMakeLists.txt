toolkit_add_plugin(ssd_anchors SOURCES anchors.cpp ssd_anchors.cpp LIBRARIES plugin_common)
