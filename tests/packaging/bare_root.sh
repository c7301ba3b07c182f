#!/usr/bin/env bash
# Runs the demo's commands from a bundle, as an ordinary user of a bare Debian 12 root, in a folder
# with a space in its name. It needs root and debootstrap, and so is not part of ./run test.
# Usage: bare_root.sh BUNDLE.tar.xz BASE [SITE_PACKAGES]
# BASE keeps debootstrap's result. A bundle without LibTorch takes the torch in SITE_PACKAGES.
set -euo pipefail
base=$(realpath -m "$2")
[[ -e $base/etc/debian_version && ! -e $base/debootstrap ]] || debootstrap --variant=minbase bookworm "$base"

work=$(mktemp -d)
trap 'rm -rf --one-file-system "$work"' EXIT
root=$work/root
cp -a "$base" "$root"
mkdir -p "$root/wheels" "$root/home/my tools"
tar -xf "$1" -C "$root/home/my tools"
cat >"$root/home/demo.sh" <<'END'
set -eu
cd "/home/my tools"
[ ! -e toolkit/use-torch ] || toolkit/use-torch /wheels/torch
toolkit/bin/toolkit-train --plugin ssd_resnet34 --out run --max-steps 10
toolkit/bin/toolkit-eval --checkpoint run/best.safetensors --split test --out scored --overlay
toolkit/bin/toolkit-predict --checkpoint run scored/overlays --out found --overlay
END
chown -R 1000:1000 "$root/home"

# The mounts end with the namespace, which has no network.
# shellcheck disable=SC2016
unshare --mount --net sh -ec '
  mount -t proc proc "$1/proc"
  mount --rbind /dev "$1/dev"
  mount --rbind /sys "$1/sys"
  [ -z "$2" ] || mount --bind -o ro "$2" "$1/wheels"
  exec chroot --userspec 1000:1000 "$1" env -i HOME=/home PATH=/usr/bin sh /home/demo.sh' sh "$root" "${3:-}"
echo "The bundle passed."
