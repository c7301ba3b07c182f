toolkit_add_plugin(color_jitter SOURCES color_jitter.cpp LIBRARIES plugin_common)
target_compile_options(color_jitter_plugin PRIVATE -O3)
