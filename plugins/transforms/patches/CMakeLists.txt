toolkit_add_plugin(patches SOURCES patches.cpp elastic.cpp LIBRARIES plugin_common)
