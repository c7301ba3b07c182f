# The recipe keys that the host itself reads. Components declare theirs in their manifests.
# `traits` say how the host treats a key; schema.hpp explains each. A row without a type gives its
# traits to all the keys below it.
plugin: {type: string, help: the plugin whose recipe this builds on}
plan: {type: bool, traits: [transient, resumable], help: "let a planner fit the recipe to the data; by default, unless a file or a script's flags give the recipe"}
like: {type: string, traits: [transient, resumable], help: "plan as another program would, by a name that the planner knows"}
seed: {type: int, default: 1, help: "governs initialisation, order, augmentation and the held-out split"}
deterministic: {type: bool, default: true, traits: [resumable], help: "on a GPU, only kernels that give the same bits each time, so that a resumed run is exact"}
device: {type: string, default: auto, traits: [resumable, per_rank, per_command, compute], help: "where the network runs: cpu, cuda or cuda:N; auto is a GPU if this build finds one"}
device_index: {type: int, default: 0, min: 0, traits: [resumable, per_rank, per_command, compute], help: which device of that kind; further processes take the next ones}
devices: {type: int_list, min: 0, max: 127, traits: [resumable, per_rank, per_command, compute], help: "the devices that a machine's processes take, in order"}
threads: {type: int, default: 0, min: 0, max: 4096, traits: [resumable_inexactly, per_rank, per_command, compute], help: threads of each tensor operation; 0 shares the cores among the processes}
kernels: {type: string, default: fast, choices: [fast, reference], traits: [resumable_inexactly, per_command, compute], help: "the host's own kernels, recorded prediction and a GPU's graphs, or LibTorch's operations one by one"}
workers: {type: int, min: 0, max: 1024, traits: [resumable, per_rank], help: "threads that load data, with 0 counting as 1; by default 2, or beside a GPU one for each spare core"}
input_size: {type: int_list, min: 1, max: 65536, help: "the network's input: height and width, or one size for all axes"}
backbone: {type: string, default: none, traits: [address], help: "the backbone's pretrained weights: none, a file, hf:ID, or auto for the model's choice"}
weights: {type: path, traits: [address], help: "pretrained weights for the whole network: a safetensors or PyTorch file, hf:ID, or what an importer reads"}
original_recipe: {type: bool, help: "prepare inputs as the model's authors did, where its plugin does otherwise; by default, for bare weights"}

data.path: {type: path, traits: [resumable, address], help: "the dataset's folder or file; without it, the plugin's synthetic data"}
data.shards: {type: path, traits: [resumable, per_command, address], help: "a folder to pack the dataset into, unless it is there already, and to read it from"}
data.classes: {type: string_list, help: "class names, in order; by default the dataset's own"}
data.pixel_range: {type: float_list, help: "the values of black and white in images deeper than 8 bits, once or for each band; by default from the training images"}
data.train_split: {type: string, default: train, help: the split to train on}
data.val_split: {type: string, default: auto, help: "the split to validate on, or none; auto takes val, or else holds samples out"}
data.val_fraction: {type: float, default: 0.1, min: 0.001, max: 0.9, help: the share of the training split that is held out}
data.fold: {type: string, help: "K/N: validate on fold K (from 1) of the dataset's N folds, or else of N parts of the training split"}
data.split_like: {type: path, traits: [resumable], help: "another run's split.json; hold out the same images as that run"}
data.find_groups: {type: bool, default: true, help: "keep the samples of one photo, video or patient on one side, as the dataset, names and files show them"}
data.group_pattern: {type: string, help: "a regular expression; file names with the same match, or first capture, stay on one side"}
data.group_csv: {type: path, traits: [resumable], help: "a CSV file of file name and group; a group stays on one side"}
data.boxes: {type: path, traits: [resumable], help: "a detector's boxes for the validation images, which are then scored a second time; if it is missing, --detector writes it"}
data.cache: {type: int, default: 0, min: 0, max: 100000000, traits: [resumable_inexactly, per_rank], help: "MiB of memory for keeping training samples, decoded and prepared"}
data.disk_cache: {type: bool, default: false, traits: [resumable, per_rank], help: "keep those that exceed data.cache in a scratch file, which ends with the run"}
data.skip_bad: {type: bool, default: false, traits: [resumable, per_command], help: leave out faulty samples and objects instead of stopping}

train.epochs: {type: int, default: 1, min: 1, max: 100000000, traits: [resumable_inexactly], help: passes over the training split}
train.epoch_samples: {type: int, default: 0, min: 0, max: 1000000000, traits: [per_phase], help: "samples in an epoch, in the place of one pass; --budget sets it"}
train.patience: {type: int, default: 0, min: 0, traits: [resumable], help: "stop once the best score is this many epochs old; 0 never"}
train.batch_size: {type: int, default: 8, min: 1, max: 1000000, traits: [per_phase], help: samples in each forward pass}
train.one_source: {type: bool, default: false, traits: [per_phase], help: "draw all of a batch from one sample, as crops of one volume"}
train.accumulate: {type: int, default: 1, min: 1, max: 1000000, traits: [per_phase], help: batches in each optimiser step}
train.drop_last: {type: bool, default: true, traits: [per_phase], help: "leave out an epoch's last step if it would be short"}
train.scales: {type: float_list, min: 0.01, max: 100, traits: [per_phase], help: "update the weights once for each of these, on the step's batches resized by it"}
train.scale_multiple: {type: int, default: 1, min: 1, max: 4096, help: what resized sides are rounded to a multiple of}
train.clip_value: {type: float, default: 0, min: 0, traits: [resumable_inexactly], help: bound on each gradient element; 0 is none}
train.clip_norm: {type: float, default: 0, min: 0, traits: [resumable_inexactly], help: bound on the norm of all gradients together; 0 is none}
train.freeze: {type: string_list, help: "what not to train, statistics included: backbone, scopes, or patterns with *"}
train.backbone_norm: {type: string, default: train, choices: [train, freeze, auto], help: "the backbone's batch norm; auto freezes it if it is pretrained and there are under 1000 samples"}
train.skip_weights: {type: string_list, help: "what not to take from the file of weights: scopes, or patterns with *"}
train.strict_weights: {type: bool, default: false, help: "refuse weights that have a tensor of another shape, instead of passing over it"}
train.epochs_done: {type: int, default: 0, min: 0, help: "epochs that the weights have had; the run does the rest, with the file's optimiser state"}

precision: {traits: [resumable_inexactly]}
precision.amp: {type: bool, default: false, help: train in mixed precision}
precision.type: {type: string, default: auto, choices: [auto, bfloat16, float16], help: its 16-bit type; auto is bfloat16 on the CPU and float16 on a GPU}
precision.level: {type: string, default: O2, choices: [O0, O1, O2, O3], help: "O0 is float32; O1 and O2 keep float32 weights; O3 rounds them to 16 bits"}
precision.loss_scale: {type: string, default: auto, help: "a number, or dynamic or -1; with one, steps that are not finite are skipped"}

ema: {traits: [resumable_inexactly]}
ema.enabled: {type: bool, default: false, help: keep and validate a moving average of the weights}
ema.decay: {type: float, default: 0.9999, min: 0, max: 1, help: the share of the average that each update keeps}
ema.span: {type: float, default: 0, min: 0, max: 1, help: "keep less while that would average over more than this share of the steps so far; 0 never"}
ema.only: {type: bool, default: false, help: "validate the average alone, under the scores' plain names"}

parallel: {traits: [resumable_inexactly, per_command]}
parallel.nproc: {type: int, default: 1, min: 1, max: 1024, traits: [resumable, per_rank], help: "replicas of the model to start on this machine, each with its own batch"}
parallel.sync_norm: {type: bool, default: false, help: take batch norm's statistics over all replicas}
parallel.pipeline: {type: int, default: 1, min: 1, max: 1024, traits: [resumable], help: processes that each replica's stages are split over}
parallel.micro_batches: {type: int, default: 0, min: 0, max: 1000000, help: "pieces that a batch is cut into; 0 is 4 in a pipeline, and else 1"}
parallel.recompute: {type: string, default: auto, choices: [auto, always, except_last, never], traits: [resumable], help: "repeat forward passes instead of keeping them; auto is except_last in a pipeline, and else never"}
parallel.order: {type: string, default: fill_drain, choices: [fill_drain, 1f1b], help: "all micro-batches forward and then backward, or each backward as early as can be"}
parallel.deferred_norm: {type: bool, default: false, help: "move batch norm's running statistics once a batch, not once a micro-batch"}
parallel.balance: {type: string, default: time, choices: [time, size], traits: [resumable], help: what the partitions are to be even in}
parallel.partitions: {type: int_list, min: 1, traits: [resumable], help: "each partition's number of stages, in the place of a balance"}

launch: {traits: [transient, resumable, per_rank]}
launch.launcher: {type: string, default: auto, choices: [auto, none, pytorch, slurm, mpi], help: whose variables give this process's rank}
launch.world_size: {type: int, default: -1, min: -1, max: 1000000, help: "without a launcher, how many commands make the run"}
launch.rank: {type: int, default: -1, min: -1, help: "which of them this is, from 0"}
launch.per_device: {type: bool, default: false, help: start a process for each device of this machine}
launch.url: {type: string, default: "env://", help: "where the ranks meet: tcp://HOST:PORT, or env:// for MASTER_ADDR and MASTER_PORT"}
launch.address: {type: string, help: in the place of MASTER_ADDR}
launch.port: {type: int, min: 1, max: 65535, help: "in the place of MASTER_PORT; without either, 29500"}
launch.backend: {type: string, default: auto, choices: [auto, gloo, nccl, hccl], help: "auto is nccl on GPUs, and else gloo; hccl is refused"}
launch.timeout: {type: float, default: 300, min: 1, max: 1000000, help: "seconds to wait for a rank that has not come, or has fallen silent"}
launch.node_batch_size: {type: int, min: 1, help: "a batch size for the machine, which its replicas share"}
launch.node_workers: {type: int, min: 0, help: likewise its workers}

optimizer.name: {type: string, default: sgd, choices: [sgd, adam, adamw, rmsprop, muon], help: "the update rule; muon leaves the backbone, and all but matrices, to adamw"}
optimizer.lr: {type: float, default: 0.01, min: 0, traits: [resumable_inexactly, per_phase], help: the peak learning rate}
optimizer.backbone_lr_factor: {type: float, default: 1, min: 0, help: the backbone's rate as a share of the rest's}
optimizer.layer_decay: {type: float, default: 1, min: 0, max: 1, help: "each layer's rate as a share of the next one's, in a model that describes their order"}
optimizer.weight_decay: {type: float, default: 0, min: 0, help: "added to the gradient, or for adamw applied to the weights"}
optimizer.momentum: {type: float, default: 0.9, min: 0, max: 0.99999, help: for sgd}
optimizer.nesterov: {type: bool, default: false, help: for sgd}
optimizer.beta1: {type: float, default: 0.9, min: 0, max: 0.99999, help: "for adam and adamw, and muon's momentum"}
optimizer.beta2: {type: float, default: 0.999, min: 0, max: 0.999999, help: for adam and adamw}
optimizer.alpha: {type: float, default: 0.99, min: 0, max: 1, help: "for rmsprop, the smoothing of squared gradients"}
optimizer.eps: {type: float, default: 1e-8, min: 0, help: "for adam, adamw and rmsprop"}

schedule: {traits: [resumable_inexactly, per_phase]}
schedule.name: {type: string, default: constant, choices: [constant, cosine, poly, step], help: how the rate falls after the warm-up}
schedule.warmup_epochs: {type: float, default: 0, min: 0, help: length of the linear warm-up}
schedule.warmup_lr: {type: float, default: 0, min: 0, help: "the rate at which the warm-up starts, if that is below the peak"}
schedule.hold_epochs: {type: float, default: 0, min: 0, help: "for cosine, how long the peak lasts after the warm-up"}
schedule.final_fraction: {type: float, default: 0, min: 0, max: 1, help: "for cosine, the last rate as a share of the peak"}
schedule.milestones: {type: int_list, min: 0, help: "for step, the epochs from which the rate is lower"}
schedule.every: {type: int, default: 0, min: 0, help: "for step, also drop at each multiple of this epoch"}
schedule.first_epoch: {type: int, default: 0, min: 0, max: 1, help: "for step, the number of the first epoch"}
schedule.factor: {type: float, default: 0.1, min: 0, help: "for step, what each drop multiplies the rate by"}

eval.enabled: {type: bool, default: true, traits: [resumable], help: validate while training}
eval.every: {type: int, default: 1, min: 0, traits: [resumable], help: epochs between validations; 0 validates only at the end}
eval.batch_size: {type: int, default: 0, min: 0, max: 1000000, traits: [resumable], help: samples in each forward pass; 0 is train.batch_size}
eval.precision: {type: string, default: auto, choices: [auto, fp32, bf16, fp16, int8], traits: [resumable, per_command, compute], help: "of scoring and predicting; auto is float16 on a GPU, except in the validation of a run that trains in float32"}
eval.select: {type: string, default: loss, help: the score that chooses best.safetensors}
eval.better: {type: string, default: auto, choices: [auto, higher, lower], help: "which way that score improves; auto is lower for losses, errors and distances"}
eval.choose_threshold: {type: bool, default: false, traits: [resumable], help: "store the score threshold that suits the validation samples, as best.safetensors' predict.score_threshold"}
eval.best_per_class: {type: string, traits: [resumable], help: a score by which each class gets a best checkpoint of its own}
eval.window: {type: int_list, min: 1, max: 65536, traits: [resumable], help: "predict by sliding windows of this size: one for each axis, or one for all"}
eval.crop_transform: {type: string, default: patches, traits: [resumable], help: "without eval.window, windows have the size of this transform's training crops; none predicts whole samples"}
eval.overlap: {type: float, default: 0.25, min: 0, max: 0.95, traits: [resumable], help: the share of a window that its neighbour covers too}
eval.training_overlap: {type: float, min: 0, max: 0.95, traits: [resumable], help: "in its place for a run's own validation, which is quicker with less"}
eval.spread_windows: {type: bool, default: false, traits: [resumable], help: "space windows evenly and blend them with weights that fall to nothing at their edges"}
eval.resample_logits: {type: bool, default: false, traits: [resumable], help: "bring a mask's logits to the source's grid before they are decoded, not its labels after"}
eval.tta: {type: bool, default: false, traits: [resumable, per_command], help: "average the outputs over mirrored inputs"}
eval.mirror_axes: {type: int_list, min: 0, max: 2, traits: [resumable], help: "the sample's axes, from 0, that eval.tta mirrors"}
eval.mirror_order: {type: int_list, min: 0, traits: [resumable], help: "the output channel that each one becomes when the last axis is mirrored, if classes have sides"}
eval.postprocessing: {type: string, traits: [resumable], help: "a filter that --folds tries, on all classes together and on each"}
eval.whole_limit: {type: int, default: 0, min: 0, traits: [resumable], help: "without a window or a crop, a sample of more pixels than this still gets windows; 0 is no limit"}

checkpoint: {traits: [resumable]}
checkpoint.every: {type: int, default: 10, min: 0, help: epochs between the files in checkpoints/; 0 writes none}
checkpoint.keep: {type: int, default: 5, min: 0, help: how many of the newest to keep there; 0 keeps all}
checkpoint.minutes: {type: float, default: 15, min: 0, help: "also write last.safetensors within an epoch, this often; 0 never"}

log: {traits: [resumable]}
log.every: {type: int, default: 10, min: 0, help: "steps between log lines; 0 logs only an epoch's last"}
log.pictures: {type: int, default: 0, min: 0, help: "steps between pictures of a training sample, under samples/ in the run's folder; 0 draws none"}
log.report: {type: bool, default: true, help: "write report.html, and refresh it at each validation"}
log.tensorboard: {type: bool, default: true, help: write TensorBoard events}

detector: {traits: [resumable]}
detector.source: {type: path, traits: [per_command, address], help: "what finds the boxes that the network looks into: a detector's checkpoint, hf:ID, a JSON file of boxes, auto or none"}
detector.class: {type: string, traits: [per_command], help: "the detector's class to take; by default the one named like the network's own"}
detector.filter: {type: string, default: detector_boxes, traits: [per_command], help: "the filter that picks or reads those boxes, and the writer of data.boxes"}
detector.by_default: {type: bool, default: true, help: "without detector.source, toolkit-predict takes a pretrained detector if the filter knows one for these objects"}
detector.train: {type: bool, default: false, help: "then train a detector on the same images, in the run's folder detector, and score and predict with it"}
detector.plugin: {type: string, help: that detector's model; by default a planner chooses it}
detector.epochs: {type: int, min: 1, max: 100000000, help: its epochs; by default they are planned}
detector.budget: {type: float, default: 0, min: 0, help: "the seconds that its training takes, or 0 for no such limit; --budget sets it to half"}

predict: {traits: [resumable]}
predict.score_threshold: {type: float, min: 0, max: 1, help: toolkit-predict reports only what scores higher}
predict.classes: {type: string_list, help: toolkit-predict reports only these classes}
predict.max_detections: {type: int, min: 0, help: "toolkit-predict reports at most this many objects for an image; 0 is no limit"}

# Sections of components.
loss: {traits: [per_phase]}
filters: {traits: [resumable]}
writer: {traits: [resumable]}
overlay: {traits: [resumable]}

# A --config file may name the run's folder, though no recipe holds it.
out: {traits: [address]}
