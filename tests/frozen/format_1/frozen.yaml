# What checkpoint.safetensors was trained with, up to step 4. A batch is the whole split and nothing
# is augmented, so that the rest of the run does not depend on random numbers.
plugin: frozen
threads: 1
model: {width: 2}
train: {epochs: 8, batch_size: 4}
optimizer: {name: adamw, lr: 0.1, weight_decay: 0.1}
schedule: {name: cosine, warmup_epochs: 1}
ema: {enabled: true, decay: 0.5}
log: {report: false, tensorboard: false}
