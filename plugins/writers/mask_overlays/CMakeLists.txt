toolkit_add_plugin(mask_overlays
  SOURCES mask_overlays.cpp paint.cpp planes.cpp LIBRARIES plugin_overlay)
