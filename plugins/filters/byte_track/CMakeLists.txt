toolkit_add_plugin(byte_track SOURCES byte_track.cpp tracker.cpp LIBRARIES plugin_tracks)
