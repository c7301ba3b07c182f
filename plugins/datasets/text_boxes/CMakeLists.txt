toolkit_add_plugin(text_boxes SOURCES text_boxes.cpp LIBRARIES plugin_common)
