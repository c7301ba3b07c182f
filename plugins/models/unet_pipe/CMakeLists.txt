toolkit_add_plugin(unet_pipe SOURCES unet_pipe.cpp LIBRARIES plugin_common)
