toolkit_add_plugin(rfdetr_loss SOURCES rfdetr_loss.cpp mask_terms.cpp LIBRARIES plugin_set_loss)
