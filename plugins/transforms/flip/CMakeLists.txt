toolkit_add_plugin(flip SOURCES flip.cpp LIBRARIES plugin_common)
