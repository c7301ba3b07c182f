toolkit_add_plugin(mindspore SOURCES ckpt.cpp mindspore.cpp LIBRARIES plugin_common)
