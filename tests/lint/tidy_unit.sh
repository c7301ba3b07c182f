#!/usr/bin/env bash
# Runs clang-tidy on a translation unit, unless it passed before with the same inputs: its flags, the
# contents of every file of ours that it includes, the checks, and the versions of clang-tidy and
# LibTorch. No input depends on where the checkout is, so checkouts share results.
# Usage, from the project's root: tidy_unit.sh CACHE_FOLDER SOURCE
set -euo pipefail
cache=$1
source=$2

# The project's files that the compiler read for each object whose first dependency is the source.
# ccache makes their paths relative to the build folder.
mapfile -t inputs < <(awk -v source="$source" -v root="$PWD/" '
  /^[^ ]/ { starting = 1; next }
  {
    path = substr($0, 5)
    if (index(path, root) == 1) path = substr(path, length(root) + 1)
    else if (!sub(/^\.\.\//, "", path)) path = "build/" path
    if (starting) wanted = path == source
    starting = 0
    if (wanted && path ~ /^(apps|core|plugins|tests)\//) print path
  }' build/lint/dependencies.txt | sort -u)
if ((${#inputs[@]} == 0)); then
  echo "error: $source is not part of the build" >&2
  exit 1
fi
checks=.clang-tidy
[[ ${source#build/} != tests/* ]] || checks=tests/.clang-tidy

commands=$(grep '"command":' build/lint/compile_commands.json | grep -F "$PWD/$source")
key=$({
  clang-tidy-22 --version | grep version
  echo "${commands//"$PWD"/}"
  cat .clang-tidy "$checks" "${inputs[@]}"
} | sha256sum | cut -d ' ' -f 1)
[[ -e $cache/$key ]] && exit

if ! output=$(clang-tidy-22 -p build/lint --quiet --config-file="$checks" "$source" 2>&1); then
  echo "$output" >&2
  exit 1
fi
touch "$cache/$key"
