#!/usr/bin/env bash
# Drives the frozen plugin through the commands, and then checks that each function of the frozen
# headers, the host's or the plugin's, has run.
# shellcheck source=SCRIPTDIR/../common.sh
source "$(dirname "$0")/../common.sh"
cp -r "$frozen/abi_1_0/data" data
export FROZEN_TRACE=$scratch/trace.txt
quick=(--threads 1 --eval-every 0)

score() { grep -oP "\"event\":\"eval\".*?\"$2\":\\K[^,}]+" "$1/metrics.jsonl" | tail -n 1; }

# The model learns, and the same whole as in stages over two processes.
run 0 toolkit-train --plugin frozen_network --frozen_run whole "${quick[@]}" --set model.expects=first_values
[[ $(grep -c 'says hello' err.txt) == 1 ]] || fail "a message was not logged exactly once"
awk "BEGIN { exit !($(score run_whole right) > 0.85) }" || fail "it did not learn"
expect_keys run_whole/metrics.jsonl event step epoch loss lr samples seconds drift metrics
expect_text run_whole/report.html 'A frozen note.' 'A frozen chart' 'A frozen table' 'Its note.'
run 0 toolkit-train --plugin frozen --out staged "${quick[@]}" --set model.use=frozen_staged \
  --pipeline 2 --micro-batches 1 --no-eval
for folder in run_whole staged; do
  run 0 toolkit-predict --checkpoint "$folder/last.safetensors" data/a.grid --out "$folder/found"
done
expect_near run_whole/found/a.txt staged/found/a.txt

# A folder is recognised, its flaws are told apart, and the codec gives its advice.
run 2 toolkit-data check data --plugin frozen --json
expect_keys out.txt format classes splits train samples problems
expect_text out.txt '"format":"frozen_grids"' 'it cannot be taken' 'is taken for val' 'passes over 3 boxes'
run 0 toolkit-data preview --plugin frozen --count 1 --out preview
expect_text preview/count.* '1 samples'
run 0 toolkit-eval --checkpoint run_whole --data data --skip-bad --json --out scored --overlay
expect_keys out.txt metrics right wrong undefined per_class bright
expect_text scored/count.overlay '1 samples'
run 0 toolkit-eval --metric frozen_accuracy --truth data/a.grid --predictions data/a.grid --json
expect_text out.txt '"right":1.0'

# The importer's recipe, and each form of alias.
run 0 toolkit-train --cfg data/foreign.yaml --frozen_batch 3 --frozen_quiet --frozen_rule old -Z 17 --print-config
expect_text out.txt 'width: 2' 'lr: 0.125' 'batch_size: 3' 'name: sgd' 'seed: 17' 'bools: [true, false]'
run 2 toolkit-train --plugin frozen --frozen_rule new
expect_text err.txt 'must be one of old'
run 0 toolkit-train --plugin frozen --data data --skip-bad --shards packed --frozen_pack
expect_text packed/shards.jsonl train_1

# With the importer's weights, a digit d gives 3 swish(d - 3.5) - 2. The readers give one picture
# three ways, and the host undoes the mirror.
run 0 toolkit-predict --checkpoint data/weights.frozen data/a.grid data/two.film data/series --out found
tr -d '\n' <data/a.grid | fold -w 1 | awk '
  { x = $1 - 3.5; logit = 3 * x / (1 + exp(-x)) - 2; logits = logits " " logit; mask = mask " " (logit > 0) }
  END { print "mask_logits" logits "\nboxes 5 2 7 5\nkeypoints 6 3 1\nmask" mask }' >expected.txt
for stem in a two.film_000001 series; do expect_near expected.txt "found/$stem.txt"; done
run 0 toolkit-predict --checkpoint data/weights.frozen data/a.grid --out twice --set codec.flip_test=true
expect_near <(awk 'NR == 1 { for (i = 2; i <= NF; ++i) $i *= 2 } 1' expected.txt) twice/a.txt
echo 123 >short.grid
run 2 toolkit-predict --checkpoint run_whole short.grid --out found
expect_text err.txt 'short.grid: a picture has 64 digits'

# A backbone's file has names of its own, and a frozen scope is not in training mode.
head -n 1 data/weights.frozen | sed s/stem/trunk/ >trunk.frozen
run 0 toolkit-train --plugin frozen --out tuned "${quick[@]}" --max-steps 2 --frozen_width 1 \
  --backbone trunk.frozen --set train.freeze=backbone,norm --set model.expects=frozen_norm

run 0 toolkit-export --checkpoint run_whole --out network.onnx
expect_text network.onnx mask_logits Sigmoid '"use":"frozen_mirror"'

declared "$frozen/abi_1_0/include" toolkit/abi.h >declared.txt
awk '$1 == "pointer" && $2 !~ /^tk_libtorch/ { print $2 "." $3 }' declared.txt >functions.txt
expect_subset "these functions never ran" functions.txt trace.txt
awk '$1 == "constant" { print $2 }' declared.txt >constants.txt
expect_subset "the plugin does not use" constants.txt <(grep -ohP 'TK_\w+' "$frozen"/abi_1_0/plugin/*.[ch])
