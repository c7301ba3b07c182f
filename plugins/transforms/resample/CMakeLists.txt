toolkit_add_plugin(resample SOURCES resample.cpp resizing.cpp LIBRARIES plugin_common plugin_vectorized)
