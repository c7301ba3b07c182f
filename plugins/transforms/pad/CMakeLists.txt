toolkit_add_plugin(pad SOURCES pad.cpp LIBRARIES plugin_common)
