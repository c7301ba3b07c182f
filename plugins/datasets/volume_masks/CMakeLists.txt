toolkit_add_plugin(volume_masks SOURCES dicom_labels.cpp layouts.cpp volume_masks.cpp
  LIBRARIES plugin_dicom nlohmann_json::nlohmann_json)
