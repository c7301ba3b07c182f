toolkit_add_plugin(head_neck SOURCES head_neck.cpp LIBRARIES plugin_common)
