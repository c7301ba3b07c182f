#!/usr/bin/env bash
# Prints the folder of a LibTorch (it has include/ and lib/), installing one if need be.
# With an NVIDIA driver that is the CUDA build, and else if possible the smaller one for the CPU.
# Installs are kept in the user's cache, so that every checkout shares them.
set -euo pipefail

version=2.13
cache=${XDG_CACHE_HOME:-$HOME/.cache}/toolkit
conda_prefix=$cache/libtorch-$version-conda
venv=$cache/libtorch-$version-wheel

if [[ -n ${LIBTORCH_ROOT:-} ]]; then
  if [[ ! -e $LIBTORCH_ROOT/lib/libtorch_cpu.so ]]; then
    echo "error: LIBTORCH_ROOT=$LIBTORCH_ROOT has no lib/libtorch_cpu.so; point it at an unpacked" \
      "LibTorch, a wheel's torch folder or a conda prefix, or unset it" >&2
    exit 2
  fi
  realpath "$LIBTORCH_ROOT"
  exit
fi

mkdir -p "$cache"
exec 9>"$cache/libtorch.lock"
flock 9

# Usage: conda_create PREFIX PACKAGE...
conda_create() {
  local prefix=$1 client
  shift
  for client in micromamba mamba conda; do
    command -v "$client" >/dev/null || continue
    echo "Installing LibTorch $version with $client into $prefix" >&2
    rm -rf "$prefix"
    "$client" create -q -y -p "$prefix" --override-channels -c conda-forge "$@" >&2 && return
    echo "warning: $client could not install LibTorch" >&2
  done
  return 1
}

# An install counts only once its .complete file exists, so an interrupted one is redone.
install_from_conda() {
  if conda_create "$conda_prefix" "libtorch=$version.*=cpu_mkl*"; then touch "$conda_prefix/.complete"; fi
}

# Copies the licences of a prefix's packages out of conda's package cache, or fails if it lost one.
copy_licenses_of() {
  local record cached kept=$conda_prefix/licenses
  rm -rf "$kept.tmp"
  mkdir "$kept.tmp"
  for record in "$1"/conda-meta/*.json; do
    cached=$(sed -n 's/.*"extracted_package_dir": "\(.*\)".*/\1/p' "$record")
    [[ -d $cached/info ]] || return 1
    [[ -d $cached/info/licenses ]] || continue
    cp -rL "$cached/info/licenses" "$kept.tmp/$(basename "$record" .json)" || return 1
  done
  mv "$kept.tmp" "$kept"
}

# Installed trees carry the licences, which conda leaves in a cache that may be cleaned at any time.
# If it has been, installing the same packages elsewhere fills it again.
keep_licenses() {
  copy_licenses_of "$conda_prefix" && return
  local packages again=$conda_prefix-again
  mapfile -t packages < <(basename -s .json "$conda_prefix"/conda-meta/*.json |
    sed -E 's/-([^-]+)-([^-]+)$/=\1=\2/')
  { conda_create "$again" "${packages[@]}" && copy_licenses_of "$again"; } ||
    echo "warning: LibTorch's licences are gone; before ./run deb, delete $conda_prefix" >&2
  rm -rf "$again"
}

install_from_wheel() {
  echo "Installing LibTorch $version from the torch wheel (several GB) into $venv" >&2
  "$(dirname "${BASH_SOURCE[0]}")/system_packages.sh" python
  rm -rf "$venv"
  python3 -m venv "$venv" >&2
  "$venv/bin/pip" install -q --no-compile --no-cache-dir "torch==$version.*" \
    'cuda-toolkit[cccl,crt]' >&2
  touch "$venv/.complete"
}

# conda's LibTorch comes with oneDNN as a library, but the wheel keeps its copy to itself.
add_onednn_to_wheel() {
  [[ $(uname -m) == x86_64 && ! -e $1/lib/libdnnl.so.3 ]] || return 0
  { "$venv/bin/pip" install -q --no-deps 'onednn-cpu-gomp==2023.2.*' >&2 &&
    cp "$venv/lib/libdnnl.so.3" "$1/lib/"; } ||
    echo "warning: oneDNN could not be installed, so a CPU will not predict in bf16 or int8" >&2
}

has_gpu() { [[ $(nvidia-smi -L 2>/dev/null) == GPU* ]]; }
installed() { [[ -e $conda_prefix/.complete || -e $venv/.complete ]]; }

if ! has_gpu; then
  installed || install_from_conda
  if [[ -e $conda_prefix/.complete ]]; then
    [[ -d $conda_prefix/licenses ]] || keep_licenses
    echo "$conda_prefix"
    exit
  fi
fi
[[ -e $venv/.complete ]] || install_from_wheel
torch=$(realpath "$venv"/lib/python3*/site-packages/torch)
add_onednn_to_wheel "$torch"
echo "$torch"
