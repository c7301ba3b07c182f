toolkit_add_plugin(unet_planner SOURCES fingerprint.cpp topology.cpp sides.cpp preparation.cpp nnunet_plan.cpp sizing.cpp unet_planner.cpp LIBRARIES plugin_plan)
