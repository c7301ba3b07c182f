toolkit_add_plugin(ssd_loss SOURCES ssd_loss.cpp)
