#!/usr/bin/env bash
# Writes a command's manual page from its --help.
# Usage: page.sh COMMAND OUTPUT
set -euo pipefail
here=$(dirname "${BASH_SOURCE[0]}")
name=$(basename "$1")

declare -A purposes=(
  [toolkit-data]="check, preview and pack datasets, and plan their training"
  [toolkit-eval]="score a vision network or its predictions"
  [toolkit-export]="write a vision network as an ONNX graph"
  [toolkit-plugins]="list, check and create plugins"
  [toolkit-predict]="run a vision network on images, videos and volumes"
  [toolkit-train]="train a vision network"
)
version=$("$1" --version)
help=$("$1" --help)
others=$(printf '%s\n' "${!purposes[@]}" | grep -vx "$name" | sort | sed 's/.*/.BR & (1),/; $s/,$//')

{
  echo ".TH ${name^^} 1 \"\" \"${version%% (*}\" \"User Commands\""
  echo ".SH NAME"
  echo "$name \\- ${purposes[$name]}"
  awk -f "$here/help.awk" <<<"$help"
  cat "$here/common.man"
  echo ".SH SEE ALSO"
  echo "$others"
} >"$2.tmp"
mv "$2.tmp" "$2"
