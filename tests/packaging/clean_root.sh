#!/usr/bin/env bash
# Tries the packages as a user would, in a Debian 12 root that has no compiler, Python or conda.
# It needs root, debootstrap, lintian, a Debian mirror and 6 GB, and so is not part of ./run test.
# Usage: clean_root.sh DEB_FOLDER [BASE [MIRROR]]
# BASE keeps debootstrap's result for the next time; the test works in a copy.
set -euo pipefail
here=$(realpath "$(dirname "${BASH_SOURCE[0]}")")
debs=$(realpath "$1")

work=$(mktemp -d)
trap 'rm -rf --one-file-system "$work"' EXIT
base=${2:-$work/base}
if [[ ! -e $base/etc/debian_version || -e $base/debootstrap ]]; then
  debootstrap --variant=minbase bookworm "$base" ${3:+"$3"}
fi

root=$work/root
cp -a "$base" "$root"
cp /etc/hosts /etc/resolv.conf "$root/etc/"
mkdir "$root/debs"
cp "$debs"/*.deb "$here/in_clean_root.sh" "$root/debs/"
# Whatever is installed, no service may start.
install /dev/stdin "$root/usr/sbin/policy-rc.d" <<<$'#!/bin/sh\nexit 101'

# The mounts end with the namespace.
# shellcheck disable=SC2016
unshare --mount sh -ec '
  mount -t proc proc "$1/proc"
  mount --rbind /dev "$1/dev"
  mount --rbind /sys "$1/sys"
  exec chroot "$1" env -i PATH=/usr/sbin:/usr/bin /debs/in_clean_root.sh' sh "$root"

echo "== lintian"
lintian --allow-root --fail-on error "$debs"/*.deb
echo "The packages passed."
