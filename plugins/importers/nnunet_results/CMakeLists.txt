toolkit_add_plugin(nnunet_results SOURCES plans.cpp preprocessing.cpp nnunet_results.cpp LIBRARIES plugin_common)
