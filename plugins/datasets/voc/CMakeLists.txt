toolkit_add_plugin(voc SOURCES voc.cpp LIBRARIES plugin_common pugixml::pugixml)
