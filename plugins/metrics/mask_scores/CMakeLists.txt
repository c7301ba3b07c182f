toolkit_add_plugin(mask_scores SOURCES mask_scores.cpp measures.cpp weighted_f.cpp LIBRARIES plugin_common)
