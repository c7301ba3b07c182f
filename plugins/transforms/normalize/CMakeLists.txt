toolkit_add_plugin(normalize SOURCES normalize.cpp LIBRARIES plugin_common)
target_compile_options(normalize_plugin PRIVATE -O3)
