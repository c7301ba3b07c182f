find_package(simdjson REQUIRED)
toolkit_add_plugin(labelme SOURCES labelme.cpp shapes.cpp LIBRARIES plugin_common simdjson::simdjson)
