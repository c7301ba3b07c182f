#!/usr/bin/env bash
# Runs clang-tidy on some sources as one unit, with the flags of the first, unless they passed
# before with the same inputs: those flags, the contents of every file of ours that they include,
# the checks, and the versions of clang-tidy and LibTorch. No input depends on where the checkout
# is, so checkouts share results.
# Usage, from the project's root: tidy_unit.sh CACHE_FOLDER SOURCE...
set -euo pipefail
cache=$1
first=$2
shift

# The project's files that the compiler read for each object whose first dependency is that source.
# ccache makes their paths relative to the build folder.
inputs_of() {
  awk -v source="$1" -v root="$PWD/" '
    /^[^ ]/ { starting = 1; next }
    {
      path = substr($0, 5)
      if (index(path, root) == 1) path = substr(path, length(root) + 1)
      else if (!sub(/^\.\.\//, "", path)) path = ""
      if (starting) wanted = path == source
      starting = 0
      if (wanted && path ~ /^(apps|core|plugins|tests)\//) print path
    }' build/lint/dependencies.txt
}

inputs=(.clang-tidy)
[[ $first != tests/* ]] || inputs+=(tests/.clang-tidy)
includes=()
for source in "$@"; do
  mapfile -t own < <(inputs_of "$source" | sort -u)
  if ((${#own[@]} == 0)); then
    echo "error: $source is not part of the build" >&2
    exit 1
  fi
  inputs+=("${own[@]}")
  [[ $source == "$first" ]] || includes+=(--extra-arg=-include "--extra-arg=$PWD/$source")
done

commands=$(grep '"command":' build/lint/compile_commands.json | grep -F "$PWD/$first")
key=$({
  clang-tidy-22 --version | grep version
  echo "${commands//"$PWD"/}"
  cat "${inputs[@]}"
} | sha256sum | cut -d ' ' -f 1)
[[ -e $cache/$key ]] && exit

if ! output=$(clang-tidy-22 -p build/lint --quiet "${includes[@]}" "$first" 2>&1); then
  echo "$output" >&2
  exit 1
fi
touch "$cache/$key"
