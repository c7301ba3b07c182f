toolkit_add_plugin(nnunet SOURCES nnunet.cpp layout.cpp LIBRARIES plugin_common)
