#!/usr/bin/env bash
# Runs a Python that has requirements.txt, which is installed in the user's cache if need be.
# Usage: python.sh ARGUMENT...
set -euo pipefail
here=$(dirname "${BASH_SOURCE[0]}")
venv=${XDG_CACHE_HOME:-$HOME/.cache}/toolkit/onnx

mkdir -p "${venv%/*}"
(
  flock 9
  # The copy is made last, so an interrupted install is redone.
  cmp -s "$here/requirements.txt" "$venv/requirements.txt" && exit
  echo "Installing ONNX Runtime, OpenVINO, OpenCV and webdataset into $venv" >&2
  python3 -m venv --clear "$venv"
  "$venv/bin/pip" install -q --disable-pip-version-check -r "$here/requirements.txt"
  cp "$here/requirements.txt" "$venv/"
) 9>"$venv.lock"
exec "$venv/bin/python" -B "$@"
