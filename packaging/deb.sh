#!/usr/bin/env bash
# Packs a finished build into BUILD_FOLDER/deb/*.deb; ./run deb builds first.
# Usage: deb.sh BUILD_FOLDER     TOOLKIT_XZ_LEVEL=1 is quicker, for larger files.
set -euo pipefail
umask 022
here=$(realpath "$(dirname "${BASH_SOURCE[0]}")")
build=$(realpath "$1")

libtorch=$(sed -n 's/^LIBTORCH_ROOT:[A-Z]*=//p' "$build/CMakeCache.txt")
if ! problem=$("$here/runtime.sh" licenses "$libtorch" 2>&1 >/dev/null); then
  echo "error: $problem" >&2
  exit 2
fi
TOOLKIT_LIBTORCH=$(sed -nE 's/^#define TORCH_VERSION_(MAJOR|MINOR|PATCH) //p' \
  "$libtorch/include/torch/headeronly/version.h" | paste -sd.)
device=cpu
[[ ! -e $libtorch/lib/libtorch_cuda.so ]] || device=cuda

[[ $("$build/bin/toolkit-train" --version) =~ ([0-9.]+).*ABI\ ([0-9.]+) ]]
export TOOLKIT_VERSION=${BASH_REMATCH[1]} TOOLKIT_ABI=${BASH_REMATCH[2]}
export TOOLKIT_LIBTORCH TOOLKIT_XZ_LEVEL=${TOOLKIT_XZ_LEVEL:-6}

rm -rf "$build/deb"
mkdir -p "$build/deb/work"
cd "$build/deb/work"
cp -r "$here/debian" .
# The version names the LibTorch, so that apt never pairs a host with another build's runtime.
cat >debian/changelog <<END
toolkit ($TOOLKIT_VERSION+torch$TOOLKIT_LIBTORCH.$device) bookworm; urgency=medium

  * Built with LibTorch $TOOLKIT_LIBTORCH for ${device^^}.

 -- $(sed -n 's/^Maintainer: //p' debian/control)  $(date -R)
END
MAKEFLAGS=--silent DH_QUIET=1 debian/rules binary >&2

cd ..
rm -r work
for file in *.deb; do
  printf '%-60s %7d kB, installed %7d kB\n' "$file" $(($(stat -c %s "$file") / 1000)) \
    $(($(dpkg-deb -f "$file" Installed-Size) * 1024 / 1000))
done
echo "To install them all: sudo apt install $(printf %q "$PWD")/*.deb"
