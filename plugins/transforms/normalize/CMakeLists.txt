toolkit_add_plugin(normalize SOURCES normalize.cpp)
