toolkit_add_plugin(nnunet SOURCES nnunet.cpp LIBRARIES plugin_common)
