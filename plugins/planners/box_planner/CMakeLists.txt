toolkit_add_plugin(box_planner SOURCES box_planner.cpp rfdetr.cpp start.cpp survey.cpp tiles.cpp LIBRARIES plugin_plan)
