#!/usr/bin/env bash
# Installs the Debian packages of the named groups that are missing.
# Usage: system_packages.sh GROUP...     (build, test, lint, deb, bundle, python)
set -euo pipefail

declare -A groups=(
  [build]="ca-certificates ccache cmake g++ ninja-build
    libboost-dev libboost-filesystem-dev libboost-program-options-dev libcurl4-openssl-dev
    libfmt-dev libopencv-core-dev libopencv-imgcodecs-dev libopencv-imgproc-dev
    libavcodec-dev libavformat-dev libavutil-dev libnifti2-dev libswresample-dev libswscale-dev
    libprotozero-dev libpugixml-dev libsimdjson-dev libxxhash-dev libyaml-cpp-dev
    libarchive-dev libgdcm-dev libgloo-dev libhwy-dev libinsighttoolkit5-dev libjpeg-dev
    libexif-dev libjs-chart.js libssl-dev libtiff-dev libutf8proc-dev libwebp-dev
    nlohmann-json3-dev zlib1g-dev"
  [test]="binutils clang-19 iproute2 libclang-rt-19-dev libgmock-dev libgtest-dev openmpi-bin procps
    dicom3tools dpkg-dev ffmpeg file groff-base make patchelf pkgconf rustc"
  [lint]="clang-format-19 clang-tidy-22 shellcheck"
  [deb]="debhelper dpkg-dev"
  [bundle]="binutils patchelf xz-utils"
  [python]="python3 python3-venv"
)

wanted=()
for group in "$@"; do
  read -r -d '' -a names <<<"${groups[$group]}" || true
  wanted+=("${names[@]}")
done

if ! command -v dpkg-query >/dev/null; then
  echo "This is not a Debian system; assuming that it has the equivalents of: ${wanted[*]}" >&2
  exit 0
fi

missing=()
for name in "${wanted[@]}"; do
  [[ $(dpkg-query -W -f '${db:Status-Status}' "$name" 2>/dev/null) == installed ]] || missing+=("$name")
done
((${#missing[@]})) || exit 0

as_root=()
if ((EUID != 0)); then
  if ! command -v sudo >/dev/null; then
    echo "error: packages are missing and sudo is too; as root, run: apt-get install ${missing[*]}" >&2
    exit 2
  fi
  as_root=(sudo)
fi

echo "Installing ${missing[*]}" >&2
"${as_root[@]}" apt-get update -qq >&2
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
  apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
