toolkit_add_query_model(rfdetr decoder.cpp mask_head.cpp projector.cpp trunk.cpp)
