#!/usr/bin/env bash
# The part of clean_root.sh that runs inside the root, with the packages in /debs.
set -euo pipefail
[[ $0 == /debs/in_clean_root.sh ]] || { echo "error: run clean_root.sh instead" >&2 && exit 2; }
export DEBIAN_FRONTEND=noninteractive LC_ALL=C

step() { echo "== $*"; }
fail() {
  echo "error: $*" >&2
  exit 1
}
# Shows a command's output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1) || fail "$* failed:"$'\n'"$(tail -n 40 <<<"$output")"
}
as_user() { setpriv --reuid user --regid user --init-groups env HOME=/home/user "$@"; }
installed() { dpkg-query -W -f '${db:Status-Status} ${Package}\n' | sed -n 's/^installed //p'; }

# Prints what apt would fetch from Debian for these packages, and the room that it takes.
pulled_in() {
  local names
  mapfile -t names < <(apt-get install --simulate "$@" | awk '/^Inst/ && $2 !~ /toolkit/ { print $2 }')
  apt-cache show --no-all-versions "${names[@]}" | awk '
    /^Size:/ { download += $2; ++count }
    /^Installed-Size:/ { disk += $2 * 1024 }
    END { printf "%d packages, %.0f MB to download, %.0f MB installed\n", count, download / 1e6, disk / 1e6 }'
}

# Usage: use_model NAME [FLAG...]     Trains, evaluates, and predicts on a file that evaluation wrote.
use_model() {
  local model=$1 run input
  shift
  run=$(as_user mktemp -d "$model.XXXX")
  quietly as_user toolkit-train --plugin "$model" --backbone none --max-steps 2 --out "$run" "$@"
  quietly as_user toolkit-eval --checkpoint "$run" --out "$run/scored" --overlay
  input=$(find "$run/scored" -name 'val-1.nii.gz' -o -name 'val-1.jpg' | sort | tail -n 1)
  quietly as_user toolkit-predict --checkpoint "$run" "$input" --out "$run/found" --overlay
  [[ -n $(find "$run/found/overlays" -type f -size +0) ]] || fail "$model drew no prediction"
  rm -r "$run"
  echo "$model${*:+ $*}: trained, evaluated and predicted"
}

useradd --create-home user
cd /home/user
{ printf 'P6\n64 64\n255\n' && printf '%12288s' ''; } >grey.ppm
quietly apt-get update

host=(/debs/toolkit-{host,libtorch}_*.deb)
common=("${host[@]}" /debs/toolkit-plugins-common_*.deb)
runtime=("${host[@]}" /debs/{toolkit,libtoolkit1}_*.deb /debs/toolkit-plugins-*.deb)

step "What apt adds from Debian"
for option in --install-recommends --no-install-recommends; do
  echo "$option"
  echo "  host: $(pulled_in $option "${host[@]}")"
  for family in ssd pranet pose medical; do
    echo "  $family: $(pulled_in $option "${common[@]}" /debs/toolkit-plugins-"$family"_*.deb)"
  done
  echo "  toolkit: $(pulled_in $option "${runtime[@]}")"
  echo "  all: $(pulled_in $option /debs/*.deb)"
done

step "Three families, without ITK"
quietly apt-get install -y "${common[@]}" /debs/toolkit-plugins-{ssd,pranet,pose}_*.deb
! installed | grep insighttoolkit || fail "ITK came without the medical family"

step "All four, without a compiler or Python"
quietly apt-get install -y "${runtime[@]}"
! installed | grep -E '^(python|libpython|(gcc|g\+\+|clang)(-[0-9]+)?$)' || fail "these were pulled in"
for model in ssd_resnet34 dfine pranet fastpose unet_pipe; do use_model $model; done
quietly as_user toolkit-plugins doctor

step "Without the pose family"
quietly apt-get remove -y toolkit-plugins-pose
status=0
as_user toolkit-train --plugin fastpose --max-steps 1 || status=$?
((status == 2)) || fail "a removed plugin gives the status $status"
for model in ssd_resnet34 pranet unet_pipe; do use_model $model; done

step "A new model, with only the SDK and the compilers added"
quietly apt-get remove -y toolkit-plugins-{ssd,medical}
quietly apt-get install -y --no-install-recommends /debs/toolkit-sdk_*.deb g++ clang
for compilers in gcc:g++ clang:clang++; do
  quietly as_user mkdir "${compilers%:*}"
  cd "${compilers%:*}"
  quietly as_user toolkit-plugins new model my_net
  cd my_net
  quietly as_user env CC="${compilers%:*}" CXX="${compilers#*:}" cmake -B build
  TIMEFORMAT='%R %U %S'
  times=$({ time quietly as_user cmake --build build; } 2>&1) || fail "$times"
  # The limit is on processor time, which other work on the machine does not stretch.
  awk -v name="$("${compilers#*:}" --version | sed -n 1p)" '{
    printf "%s: %.1f s, %.1f s of processor time\n", name, $1, $2 + $3; exit $2 + $3 >= 10 }' <<<"$times" ||
    fail "compiling takes 10 s or more"
  quietly as_user ctest --test-dir build --no-tests=error --output-on-failure
  quietly as_user toolkit-train --plugin-path build --plugin my_net --max-steps 2 --out run
  quietly as_user cmake -B build -DWEIGHTS="$PWD/run/best.safetensors"
  quietly as_user cmake --build build --target package

  quietly apt-get install -y ./build/*.deb
  use_model my_net
  use_model my_net --amp
  use_model my_net --nproc 2
  grep -E 'toolkit::[a-z]+_convolution' < <(as_user toolkit-train --plugin my_net --prof 2>&1) >/dev/null ||
    fail "the host's own kernels are not used"
  quietly as_user toolkit-export --checkpoint run --out my_net.onnx
  [[ -s my_net.onnx ]] || fail "no graph was exported"
  quietly as_user toolkit-predict --plugin my_net ../../grey.ppm --out found
  [[ -s found/grey.png ]] || fail "the package's weights gave no mask"
  echo "my_net: ran on the tuned kernels, was exported, and predicted with its package's weights"
  quietly apt-get purge -y toolkit-plugin-my-net
  cd /home/user
done

step "Every package at once, and the examples that link to them"
quietly apt-get install -y /debs/*.deb
quietly as_user cp -r /usr/share/doc/toolkit-sdk/examples/{embedding,torch_module} .
echo 'toolkit_package_plugin(torch_module MAINTAINER "Nobody <nobody@example.org>")' >>torch_module/CMakeLists.txt
for example in embedding torch_module; do
  quietly as_user cmake -S $example -B $example/build
  quietly as_user cmake --build $example/build
done
quietly as_user toolkit-train --plugin ssd_resnet34 --max-steps 1 --no-eval --out detector
quietly as_user embedding/build/detect detector/best.safetensors grey.ppm
quietly as_user cmake --build torch_module/build --target package
quietly apt-get install -y ./torch_module/build/*.deb
use_model pranet --set model.use=torch_module

step "Purging"
mapfile -t ours < <(for file in /debs/*.deb; do dpkg-deb -f "$file" Package; done)
quietly apt-get purge -y --autoremove "${ours[@]}" toolkit-plugin-torch-module g++ clang
left=$(find / -xdev \( -path /debs -o -path /home -o -path /var/cache/apt \) -prune -o -iname '*toolkit*' -print)
[[ -z $left ]] || fail "purging left $left"
echo "Nothing of the toolkit is left."
