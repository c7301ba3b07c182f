#!/usr/bin/env bash
# Prints the folder of a LibTorch (it has include/ and lib/), installing one if need be.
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

# An install counts only once its .complete file exists, so an interrupted one is redone.
install_from_conda() {
  local client
  for client in micromamba mamba conda; do
    command -v "$client" >/dev/null || continue
    echo "Installing LibTorch $version with $client into $conda_prefix" >&2
    rm -rf "$conda_prefix"
    if "$client" create -q -y -p "$conda_prefix" --override-channels -c conda-forge \
      "libtorch=$version.*=cpu_mkl*" >&2; then
      touch "$conda_prefix/.complete"
      return
    fi
    echo "warning: $client could not install LibTorch" >&2
  done
}

install_from_wheel() {
  echo "Installing LibTorch $version from the torch wheel (several GB) into $venv" >&2
  "$(dirname "${BASH_SOURCE[0]}")/system_packages.sh" python
  rm -rf "$venv"
  python3 -m venv "$venv" >&2
  "$venv/bin/pip" install -q --no-compile --no-cache-dir "torch==$version.*" >&2
  touch "$venv/.complete"
}

installed() { [[ -e $conda_prefix/.complete || -e $venv/.complete ]]; }
installed || install_from_conda
installed || install_from_wheel

if [[ -e $conda_prefix/.complete ]]; then
  echo "$conda_prefix"
else
  realpath "$venv"/lib/python3*/site-packages/torch
fi
