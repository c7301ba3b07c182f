toolkit_add_plugin(resample SOURCES resample.cpp LIBRARIES plugin_common)
