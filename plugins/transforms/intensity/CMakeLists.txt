toolkit_add_plugin(intensity SOURCES intensity.cpp modality.cpp LIBRARIES plugin_common)
