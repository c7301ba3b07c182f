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
  - {key: eval.crop_transform, was: none, fault: true}
  - {key: original_recipe, was: true}
  - {key: train.backbone_norm, was: train}
  - {key: predict.max_detections, was: null}
