# A test that any SSD can fit four of BCCD's photos, in minutes on one CPU core. It says nothing of
# accuracy on other images. docs/results.md has the commands.
plan: false
input_size: [96, 128]
data: {train_split: four, val_split: four}
transforms: {crop: off, color: off, flip: off}
# With far fewer steps, the heads' running statistics are still near their first values.
train: {epochs: 200, batch_size: 4}
schedule: {warmup_epochs: 20}
eval: {every: 0}
checkpoint: {every: 0}
