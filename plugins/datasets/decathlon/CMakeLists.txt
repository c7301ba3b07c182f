toolkit_add_plugin(decathlon SOURCES decathlon.cpp folds.cpp
  LIBRARIES plugin_common nlohmann_json::nlohmann_json)
