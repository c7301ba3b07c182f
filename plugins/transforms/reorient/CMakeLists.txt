toolkit_add_plugin(reorient SOURCES reorient.cpp LIBRARIES plugin_common)
