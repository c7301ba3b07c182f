name: hrnet
version: 0.1.0
abi: "1.0"
summary: HRNet for poses, which keeps a branch at high resolution

components:
  - kind: model
    name: hrnet
    summary: a map for each joint, at a quarter of the input's size; W32 by default
    options:
      modules: {type: int_list, default: [1, 4, 3], min: 1, max: 64, help: in stages 2 to 4}
      bottleneck_stages: {type: int_list, min: 2, max: 4, help: "the stages whose blocks are bottlenecks, with four times the channels"}
      channels2: {type: int_list, default: [32, 64], min: 1, max: 4096, help: "of each branch of stage 2"}
      blocks2: {type: int_list, default: [4, 4], min: 1, max: 64, help: in each of those branches}
      channels3: {type: int_list, default: [32, 64, 128], min: 1, max: 4096, help: "of each branch of stage 3"}
      blocks3: {type: int_list, default: [4, 4, 4], min: 1, max: 64, help: in each of those branches}
      channels4: {type: int_list, default: [32, 64, 128, 256], min: 1, max: 4096, help: "of each branch of stage 4"}
      blocks4: {type: int_list, default: [4, 4, 4, 4], min: 1, max: 64, help: in each of those branches}
      last_kernel: {type: int, default: 1, min: 1, max: 3, help: 1 or 3}
      pretrained_layers: {type: string_list, default: ["*"], help: the top-level modules that --backbone loads}
