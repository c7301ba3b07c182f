toolkit_add_plugin(dice_ce SOURCES dice_ce.cpp LIBRARIES plugin_common)
