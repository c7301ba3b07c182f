toolkit_add_plugin(intensity SOURCES intensity.cpp LIBRARIES plugin_common)
