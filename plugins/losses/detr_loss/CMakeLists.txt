toolkit_add_plugin(detr_loss SOURCES detr_loss.cpp LIBRARIES plugin_set_loss)
