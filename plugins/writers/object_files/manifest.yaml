name: object_files
version: 0.1.0
abi: "1.1"
summary: writes each image's objects as labels that can be trained on

components:
  - kind: writer
    name: yolo
    summary: labels/NAME.txt, with a box or an outline for each object, and classes.txt
    options:
      score_threshold: {type: float, default: 0, min: 0, max: 1, help: only what scores higher is written}
  - kind: writer
    name: label_images
    summary: instances/NAME.png of 16 bits, in which the k-th best object has the value k
    options:
      score_threshold: {type: float, default: 0, min: 0, max: 1, help: only what scores higher is written}
