# A test that FastPose can fit a hundred people, in minutes on two CPU cores. It says nothing of
# accuracy on other images.
#   toolkit-train --plugin fastpose --config data/recipes/pose_fit.yaml --data PATH/TO/COCO
plugin: fastpose
input_size: [192, 128]
data: {val_split: none}
transforms: {crop: {flip: 0, degrees: 0, scale: 0}}
train: {epochs: 30, batch_size: 4, freeze: [preact.conv1, preact.bn1, preact.layer1]}
schedule: {name: cosine, warmup_epochs: 1}
phases: {dpg: null}
checkpoint: {every: 0}
