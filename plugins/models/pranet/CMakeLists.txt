toolkit_add_plugin(pranet SOURCES pranet.cpp LIBRARIES plugin_common)
