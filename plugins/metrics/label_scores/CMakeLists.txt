toolkit_add_plugin(label_scores SOURCES label_scores.cpp label_folders.cpp surfaces.cpp LIBRARIES plugin_common)
