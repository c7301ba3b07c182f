name: voc
version: 0.1.0
abi: "1.0"
summary: boxes in Pascal VOC's XML

components:
  - kind: dataset
    name: voc
    overlay: box_overlays
    summary: >-
      JPEGImages/, Annotations/ and ImageSets/Main/SPLIT.txt; or train/ and eval/, each flat or with
      Images/ and Annotations/; or one folder of images and XML files
    options:
      overhang: {type: float, default: 0.05, min: 0, help: "a box may pass its image's edge by this share of the image, and is clipped"}
      last_pixel: {type: bool, default: true, help: "xmax and ymax are the box's last pixel, as VOC defines them; if false, the first beyond it"}
