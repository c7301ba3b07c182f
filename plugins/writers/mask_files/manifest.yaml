name: mask_files
version: 0.1.0
abi: "1.0"
summary: writes binary masks and probability maps

components:
  - kind: writer
    name: mask_files
    summary: NAME.png of 0 and 255, and probabilities/NAME.png, at the source's size
    options:
      score_threshold: {type: float, default: 0.5, min: 0, max: 1, help: the foreground is what is more probable}
      probabilities:
        type: string
        default: plain
        choices: [plain, stretched, none]
        help: "stretched spreads each map over 0 to 255, as benchmarks do; it invents an object where there is none"
