toolkit_add_plugin(color_jitter SOURCES color_jitter.cpp)
