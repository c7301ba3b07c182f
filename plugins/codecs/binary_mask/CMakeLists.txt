toolkit_add_plugin(binary_mask SOURCES binary_mask.cpp)
