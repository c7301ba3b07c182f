toolkit_add_plugin(mot_scores SOURCES mot_scores.cpp measures.cpp LIBRARIES plugin_tracks)
