name: object_files
version: 0.1.0
abi: "1.1"
summary: writes each image's objects as labels or as images

components:
  - kind: writer
    name: yolo
    summary: labels/NAME.txt, with a box or an outline for each object, and classes.txt
    options: &options
      score_threshold: {type: float, default: 0, min: 0, max: 1, help: only what scores higher is written}
  - kind: writer
    name: voc
    summary: Annotations/NAME.xml, with a box for each object
    options: *options
  - kind: writer
    name: label_images
    summary: instances/NAME.png of 16 bits, in which the k-th best object has the value k
    options: *options
  - kind: writer
    name: crops
    summary: crops/CLASS/NAME_K.jpg for each object, or a PNG file that is transparent around its mask
    options: *options
  - kind: writer
    name: dataset
    summary: dataset/, with the images and their objects in COCO's format, as CVAT imports it
    options: *options
