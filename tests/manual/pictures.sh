#!/usr/bin/env bash
# Remakes docs/pictures: runs the first sh block of each task's page in full, and joins the first
# overlays that it draws. One thread gives the scores of docs/results.md, in a few minutes.
# Usage: pictures.sh BUILD_FOLDER
set -euo pipefail
root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
bin=$(realpath "$1")/bin
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT

toolkit-train() { "$bin/toolkit-train" "$@" --threads 1; }
toolkit-eval() { "$bin/toolkit-eval" "$@" --threads 1; }

# Usage: draw PAGE COUNT
draw() {
  mkdir "$folder/$1"
  cd "$folder/$1"
  # shellcheck source=/dev/null
  source <(awk '/^```/ { if (inside) exit; inside = $0 == "```sh"; next } inside' "$root/docs/$1.md")
  "$root/tests/export/python.sh" - "$root/docs/pictures/$1.jpg" ./*/overlays/test-[1-"$2"].jpg <<'END'
import sys

import cv2

row = cv2.hconcat([cv2.imread(name) for name in sys.argv[2:]])
scale = 1024 / row.shape[1]
row = cv2.resize(row, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
full_colour = [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444]
assert cv2.imwrite(sys.argv[1], row, [cv2.IMWRITE_JPEG_QUALITY, 88, *full_colour])
END
}

draw ssd 4
draw rfdetr 4
draw pranet 4
draw unet 1
draw pose 4
draw vitpose 4
