name: coco_poses
version: 0.1.0
abi: "1.0"
summary: keypoints in COCO's format, or in YOLO's

components:
  - kind: dataset
    name: coco_poses
    other_names: [coco_keypoints]
    overlay: pose_overlays
    summary: annotations/person_keypoints_SPLIT.json, or SPLIT/_annotations.coco.json, or a data.yaml with a kpt_shape, or the files named below
    description: {reads_labels: keypoints}
    options:
      skeleton: {type: string_list, help: "coco17, halpe26, mpii16 or a file; several are joined. By default the annotations decide"}
      train_annotations: {type: string_list, help: "annotation files to train on, from the data's folder"}
      train_images: {type: string_list, help: the folder of images for each}
      first_joints: {type: int_list, min: 0, help: "for each, where its skeleton begins among those joined; by default 0"}
      val_annotations: {type: string, help: the annotation file to validate on}
      val_images: {type: string, help: its folder of images}
      boxes: {type: bool, default: false, help: "give whole images with the objects' boxes and no keypoints, to train their detector"}
      by_name: {type: bool, default: true, help: "match joints by their names, and leave out categories that have others; if false, take all by position"}
