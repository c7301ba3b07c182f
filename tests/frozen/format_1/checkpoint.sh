#!/usr/bin/env bash
# The checkpoint predicts what it did when it was written, and resumes to where an unbroken run of
# that release ended.
# shellcheck source=SCRIPTDIR/../common.sh
source "$(dirname "$0")/../common.sh"

# expect_prediction RECORDED CHECKPOINT [FLAG]
expect_prediction() {
  run 0 toolkit-predict --checkpoint "${@:2}" "$frozen/abi_1_0/data/a.grid" --out found
  expect_near "$frozen/format_1/$1.txt" <(head -n 1 found/a.txt)
}

mkdir run
cp "$frozen/format_1/checkpoint.safetensors" run/last.safetensors
expect_prediction predicted run/last.safetensors
expect_prediction predicted_ema run/last.safetensors --ema
run 0 toolkit-train --resume run
expect_prediction finished run/last.safetensors
expect_prediction finished_ema run/last.safetensors --ema
