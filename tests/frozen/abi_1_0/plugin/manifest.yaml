name: frozen
version: 1.0.0
abi: "1.0"
summary: every call and callback of ABI 1.0

components:
  - kind: model
    name: frozen_whole
    other_names: [frozen_network]
    summary: two convolutions
    options: &network_options
      width: {type: int, default: 4, min: 1, max: 8, help: channels between the convolutions}
      expects: {type: string, default: nothing, choices: [nothing, first_values, frozen_norm], help: what a forward pass checks}
    description: &task {input_size: [8, 8], channels: 1, classes: [bright]}
  - {kind: model, name: frozen_staged, summary: the same in two stages, options: *network_options, description: *task}
  - {kind: reader, name: frozen_grid, summary: a picture of digits, suffixes: [.grid], axes: 2}
  - {kind: reader, name: frozen_film, summary: several such pictures, suffixes: [.film], frames: true}
  - {kind: reader, name: frozen_series, summary: a folder with one, series: {magic: FROZEN, offset: 1, except: [notes]}}
  - kind: dataset
    name: frozen_grids
    summary: the pictures that frozen.txt lists, or without a folder those of a formula
    overlay: frozen_text
    options:
      samples: {type: int_list, default: [4, 2], min: 1, max: 100, help: "without a folder, for train and val"}
  - {kind: transform, name: frozen_mirror, summary: mirrors and scales, deterministic: true}
  - kind: codec
    name: frozen_levels
    summary: masks to -1 and 1, and back
    options:
      flip_test: {type: bool, default: false, help: add the mirrored image's map}
  - kind: loss
    name: frozen_squares
    summary: the mean squared error
    exact_gradient: true
    options:
      a_float: {type: float, default: 0.5, help: "these are the remaining types, and do nothing"}
      a_path: {type: path, help: likewise}
      bools: {type: bool_list, default: [true, false], help: likewise}
      floats: {type: float_list, help: likewise}
      strings: {type: string_list, default: [a, b], help: likewise}
      paths: {type: path_list, help: likewise}
  - {kind: metric, name: frozen_accuracy, summary: the share of pixels that are right}
  - kind: writer
    name: frozen_text
    summary: predictions as text
    options:
      suffix: {type: string, default: .txt, help: of its files}
  - {kind: importer, name: frozen_foreign, summary: an imagined program's files, keys: [FROZEN, SOLVER], suffixes: [.frozen]}

recipe:
  input_size: [8, 8]
  transforms: {frozen_mirror: {}}
  model: {use: frozen_whole}
  codec: {use: frozen_levels}
  loss: {use: frozen_squares}
  metrics: {frozen_accuracy: {}}
  writer: {use: frozen_text}
  overlay: {use: frozen_text, suffix: .overlay}
  train: {epochs: 3, batch_size: 2}
  optimizer: {name: adam, lr: 0.05}
  eval: {select: wrong}

demo:
  dataset: {use: frozen_grids}
  train: {epochs: 40, batch_size: 4}

aliases:
  frozen_width: {key: model.width, help: a plain alias}
  frozen_batch: {key: "train.batch_size,eval.batch_size", help: two keys}
  frozen_run: {key: out, prefix: run_, help: the run's folder}
  frozen_quiet: {switch: true, otherwise: {log.every: 0}, help: a switch}
  frozen_rule: {values: {old: {optimizer.name: sgd}}, help: a choice}
  frozen_pack: {switch: true, otherwise: {only_pack: true}, help: stop once the data is packed}
  Z: {key: seed, help: one letter}
