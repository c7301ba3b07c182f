name: text_boxes
version: 0.1.0
abi: "1.0"
summary: boxes in a text file, one image a line

components:
  - kind: dataset
    name: text_boxes
    other_names: [text, other]
    overlay: box_overlays
    summary: >-
      lines of "image.jpg xmin,ymin,xmax,ymax,label ...", in one file or in a folder's train.txt,
      val.txt and test.txt; classes.txt beside them names the labels
    options:
      image_dir: {type: string, help: "where the images are, relative to the list; by default beside it, or in images/"}
      first_label: {type: int, default: 1, min: 0, help: the label of the first class name}
      overhang: {type: float, default: 0.05, min: 0, help: "a box may pass its image's edge by this share of the image, and is clipped"}
