toolkit_add_plugin(dice_focal SOURCES dice_focal.cpp LIBRARIES plugin_common)
