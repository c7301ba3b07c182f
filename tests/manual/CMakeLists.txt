add_test(NAME Manual.LinksLeadSomewhere
  COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/links.sh" "${PROJECT_SOURCE_DIR}")

function(add_page_test name page)
  add_test(NAME Manual.${name}
    COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/follow.sh" "${PROJECT_SOURCE_DIR}/${page}" "${PROJECT_BINARY_DIR}")
endfunction()
add_page_test(TheQuickStartWorks README.md)
add_page_test(DetectionWorks docs/detectors.md)
add_page_test(RfdetrWorks docs/rfdetr.md)
add_page_test(InstanceSegmentationWorks docs/instances.md)
add_page_test(SsdWorks docs/ssd.md)
add_page_test(BinarySegmentationWorks docs/pranet.md)
add_page_test(VolumeSegmentationWorks docs/unet.md)
add_page_test(PosesWork docs/pose.md)
add_page_test(VitPoseWorks docs/vitpose.md)
