#!/usr/bin/env bash
# Prints the path of the rclone that the tests use as client and as server, installing it in the
# user's cache if need be: conda-forge's, or without a conda client, Debian's.
set -euo pipefail
prefix=${XDG_CACHE_HOME:-$HOME/.cache}/toolkit/rclone

mkdir -p "${prefix%/*}"
exec 9>"$prefix.lock"
flock 9

# An install counts only once its .complete file exists, so an interrupted one is redone.
install_from_conda() {
  local client
  for client in micromamba mamba conda; do
    command -v "$client" >/dev/null || continue
    echo "Installing rclone with $client into $prefix" >&2
    rm -rf "$prefix"
    if "$client" create -q -y -p "$prefix" --override-channels -c conda-forge "rclone>=1.69" >&2; then
      touch "$prefix/.complete"
      return
    fi
    echo "warning: $client could not install rclone" >&2
  done
}

# Only unpacked, so that no other test finds an rclone on its path.
install_from_debian() {
  echo "Unpacking Debian's rclone into $prefix" >&2
  rm -rf "$prefix"
  mkdir -p "$prefix"
  (cd "$prefix" && apt-get download -qq rclone >&2 && dpkg-deb -x rclone_*.deb . && rm rclone_*.deb) || return 0
  ln -s usr/bin "$prefix/bin"
  touch "$prefix/.complete"
}

[[ -e $prefix/.complete ]] || install_from_conda
[[ -e $prefix/.complete ]] || install_from_debian
if [[ -e $prefix/.complete ]]; then
  echo "$prefix/bin/rclone"
elif ! command -v rclone; then
  echo "error: the tests need rclone; put it, or micromamba, on the path" >&2
  exit 2
fi
