toolkit_add_plugin(mot SOURCES mot.cpp LIBRARIES plugin_tracks)
