#!/usr/bin/env bash
# Builds the embedding example, with CMake and with pkg-config, and holds it against toolkit-predict.
# Usage: embedding.sh PREFIX
set -euo pipefail
# shellcheck source=tests/authors/workshop.sh
source "$(dirname "${BASH_SOURCE[0]}")/workshop.sh" "$1"

copy_example embedding
(($(wc -l <detect.cpp) <= 30)) || fail "the example has grown past 30 lines"
follow README.md
# pkg-config escapes spaces for a shell to read.
eval "c++ -std=c++20 detect.cpp -o detect $(PKG_CONFIG_PATH=$prefix/lib/pkgconfig pkg-config --cflags --libs toolkit)"

toolkit-train --plugin ssd_resnet34 --out run --max-steps 1 --no-eval --set input_size=32 \
  --set predict.score_threshold=0.001 --set codec.max_detections=5
write_picture a.ppm
toolkit-predict --checkpoint run a.ppm --out found
sed -nE 's/.*"category_name":"([^"]*)","bbox":\[(.*),(.*),(.*),(.*)\],"score":([^}]*).*/\1 \6 \2 \3 \4 \5/p' \
  found/predictions.json >expected
[[ -s expected ]] || fail "toolkit-predict found nothing"

for program in build/detect ./detect; do
  "$program" run a.ppm | paste - expected | awk '
    function far(a, b, by) { return a - b > by || b - a > by }
    NF != 12 || $1 != $7 || far($2, $8, 1e-5) || far($3, $9, 0.02) || far($4, $10, 0.02) ||
      far($5, $9 + $11, 0.02) || far($6, $10 + $12, 0.02) { print "differs: " $0; bad = 1 }
    END { exit bad }'
done

for _ in 1 2; do tail -c 24000 a.ppm; done | build/track run 100 80 >tracks
[[ $(sed -n 's/^1 //p' tracks) == "$(sed -n 's/^2 //p' tracks)" && -s tracks ]] ||
  fail "what stands still did not keep its id and its box"
if build/detect absent a.ppm 2>error; then fail "it took a checkpoint that is not there"; fi
grep absent error
