# What brings a stored recipe up to each version from the one before. This is the only place that
# knows of earlier recipes. A row is one of:
#
#   {key: data.x, was: VALUE}                   the value that a key of the host had before it existed
#   {component: KIND/NAME, key: x, was: VALUE}  the same for an option, in every entry that uses the component
#   {key: data.x, renamed: data.y}              a new name; this takes a component too
#
# "fault: true" marks a value that was a wrong way to read, split or score data. The weights that
# were trained with it keep it, but a new run from the stored config.yaml does not.
2:
  - {component: dataset/volume_masks, key: segment_names, was: false, fault: true}
  - {component: dataset/decathlon, key: segment_names, was: false, fault: true}
  - {component: dataset/coco, key: background_class, was: true, fault: true}
  - {component: dataset/coco_poses, key: by_name, was: false, fault: true}
  - {component: dataset/image_masks, key: by_name, was: false, fault: true}
  - {component: dataset/voc, key: last_pixel, was: false, fault: true}
  - {component: dataset/yolo, key: by_name, was: false, fault: true}
  - {key: data.find_groups, was: false, fault: true}
  - {component: dataset/decathlon, key: read_lists, was: false, fault: true}
  - {key: eval.crop_transform, was: none, fault: true}
  - {key: original_recipe, was: true}
  - {key: train.backbone_norm, was: train}
  - {key: predict.max_detections, was: null}
  - {key: data.pixel_range, was: []}
  - {component: codec/class_masks, key: score_threshold, was: null}
  - {component: codec/class_masks, key: classes, was: []}
  - {component: codec/ssd_anchors, key: trained_size, was: []}
  - {key: filters, was: {}}
  - {key: detector.filter, was: detector_boxes}
  - {component: transform/resize, key: draft, was: false}
  - {component: transform/resize, key: floats, was: false}
  - {component: transform/resize, key: letterbox, was: false}
  - {component: transform/resize, key: sides, was: []}
  - {key: plan, was: null}
  - {key: train.epoch_samples, was: 0}
  - {key: train.patience, was: 0}
  - {key: ema.span, was: 0}
  - {key: ema.only, was: false}
  - {key: schedule.hold_epochs, was: 0}
  - {key: eval.choose_threshold, was: false}
  - {key: eval.precision, was: fp32}
  - {component: transform/rotate, key: zoom, was: 1}
  - {component: transform/rotate, key: shift, was: 0}
  - {key: like, was: null}
  - {key: optimizer.layer_decay, was: 1}
  - {component: transform/pose_crop, key: unbiased, was: false}
  - {component: codec/heatmaps, key: unbiased, was: false}
  - {component: codec/heatmaps, key: refinement, was: quarter}
  - {key: data.disk_cache, was: false}
  - {key: eval.training_overlap, was: null}
  - {key: eval.spread_windows, was: false}
  - {key: eval.resample_logits, was: false}
  - {key: eval.tta, was: false}
  - {key: eval.mirror_axes, was: []}
  - {key: eval.mirror_order, was: []}
  - {key: eval.postprocessing, was: null}
  - {component: codec/class_masks, key: probabilities, was: false}
  - {component: codec/class_masks, key: paint_order, was: []}
  - {component: transform/flip, key: swap, was: []}
  - {component: transform/reorient, key: to, was: LPS}
  - {component: transform/reorient, key: transpose, was: []}
  - {component: transform/resample, key: order, was: linear}
  - {component: transform/resample, key: grid_spacing, was: []}
  - {component: transform/intensity, key: mean, was: []}
  - {component: transform/intensity, key: std, was: []}
  - {component: transform/intensity, key: any_modality, was: false}
  - {component: transform/patches, key: rotation_chance, was: 1}
  - {component: transform/patches, key: zoom, was: [1]}
  - {component: transform/patches, key: zoom_chance, was: 1}
  - {component: transform/patches, key: millimetres, was: false}
  - {component: transform/patches, key: in_plane, was: false}
  - {component: metric/label_scores, key: cases, was: false}
  - {key: data.split_like, was: null}
  - {key: detector.by_default, was: false}
  - {key: detector.train, was: false}
  - {key: detector.plugin, was: null}
  - {key: detector.epochs, was: null}
  - {key: detector.budget, was: 0}
  - {component: dataset/coco_poses, key: boxes, was: false}
