toolkit_add_query_model(dfine decoder.cpp denoising.cpp encoder.cpp)
