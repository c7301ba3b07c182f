toolkit_add_plugin(label_scores
  SOURCES label_scores.cpp label_folders.cpp label_pairs.cpp shared_classes.cpp shared_grid.cpp surfaces.cpp
  LIBRARIES plugin_dicom)
