#!/usr/bin/env bash
# Lets this bundle use the LibTorch in your torch wheel. Run it once, and again if the wheel moves.
# Usage: use-torch [PYTHON | FOLDER]    the Python that has torch (python3), or torch's own folder
set -euo pipefail
version=@version@
needs_cuda=@cuda@
link=$(realpath "$(dirname "${BASH_SOURCE[0]}")")/lib/toolkit/libtorch

refuse() {
  echo "error: $1; this bundle was built for torch $version, so run: pip install torch==$version" >&2
  exit 2
}

torch=${1:-python3}
if [[ ! -d $torch ]]; then
  torch=$("$torch" -c 'import importlib.util as u; print(*u.find_spec("torch").submodule_search_locations)' \
    2>/dev/null) || refuse "${1:-python3} is no Python that has torch"
fi
header=$torch/include/torch/headeronly/version.h
[[ -e $torch/lib/libtorch_cpu.so ]] || refuse "$torch holds no LibTorch"
[[ -e $header ]] || refuse "$torch holds an older LibTorch"
# LibTorch's C++ interface changes with every version.
found=$(sed -nE 's/^#define TORCH_VERSION_(MAJOR|MINOR|PATCH) //p' "$header" | paste -sd.)
[[ $found == "$version" ]] || refuse "$torch holds version $found"
[[ $needs_cuda == no || -e $torch/lib/libtorch_cuda.so ]] || refuse "$torch has no CUDA"

ln -sfn "$(realpath "$torch/lib")" "$link"
echo "The bundle now uses $torch"
[[ $needs_cuda == yes || ! -e $torch/lib/libtorch_cuda.so ]] ||
  echo "It was built without CUDA, and so runs on the CPU"
