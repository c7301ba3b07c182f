#!/usr/bin/env bash
# Tests of an installed tree, a function each.
# Usage: installed.sh FUNCTION BUILD_FOLDER TREE
set -euo pipefail
source=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
build=$(realpath "$2")
tree=$(realpath -m "$3")

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
export PATH=$tree/bin:$PATH XDG_DATA_HOME=$scratch
unset TOOLKIT_PLUGIN_PATH LD_LIBRARY_PATH

fail() {
  echo "error: $*" >&2
  exit 1
}

# Runs a command, and adds the libraries that it loaded to the file "loaded".
traced() {
  LD_DEBUG=libs LD_DEBUG_OUTPUT=$scratch/trace "$@"
  sed -n 's/.*calling init: //p' trace.* | xargs -d '\n' realpath >>loaded
  rm trace.*
}

install_and_move() {
  local first=$build/tests/first-prefix
  rm -rf "$first" "$tree"
  cmake --install "$build" --prefix "$first" >/dev/null
  mv "$first" "$tree"
}

runs_on_its_own() {
  traced toolkit-train --plugin unet_pipe --max-steps 2 --threads 1 --out run
  traced toolkit-eval --checkpoint run --threads 1 --out scored
  traced toolkit-predict --checkpoint run scored/val-1.nii.gz --threads 1 --out found --overlay
  [[ -s found/val-1.nii.gz ]] || fail "no prediction was written"

  local file path
  for file in libtoolkit_host.so libtorch/libtorch_cpu.so plugins/unet_pipe.so; do
    grep -qxF "$tree/lib/toolkit/$file" loaded || fail "the tree's $file was not loaded"
  done
  while read -r file; do
    [[ $file == "$tree"/* || $file =~ ^(/usr)?/lib(64)?/ ]] || fail "$file was loaded"
  done <loaded

  # An empty entry would be the current folder.
  for file in "$tree"/bin/* "$tree"/lib/*.so "$tree"/lib/toolkit/{,plugins/}*.so; do
    path=$(readelf -d "$file" | sed -nE 's/.*\(R(UN)?PATH\).*\[(.*)\]/\2:/p')
    [[ $path =~ ^(\$ORIGIN[^:]*:)*$ ]] || fail "$file looks for libraries in $path"
  done
  while read -r file; do
    [[ $(realpath -e "$file") == "$tree"/* ]] || fail "the link $file leads nowhere in the tree"
  done < <(find "$tree" -type l)
}

bundle() {
  tree="$scratch/a bundle"
  "$source/packaging/bundle.sh" "$build" made --no-libtorch
  mv made "$tree"
  PATH=$tree/bin:$PATH
  local libtorch file
  libtorch=$(realpath "$(sed -n 's/^LIBTORCH_ROOT:[A-Z]*=//p' "$build/CMakeCache.txt")")
  mkdir -p other/lib other/include/torch/headeronly
  touch other/lib/libtorch_cpu.so
  printf '#define TORCH_VERSION_%s\n' 'MAJOR 2' 'MINOR 9' 'PATCH 1' >other/include/torch/headeronly/version.h
  ! "$tree/use-torch" other 2>said || fail "another version of LibTorch was taken"
  grep -q 'holds version 2.9.1; this bundle was built for' said || fail "use-torch said: $(<said)"
  "$tree/use-torch" "$libtorch"

  traced toolkit-train --plugin unet_pipe --max-steps 1 --threads 1 --out run
  traced toolkit-eval --checkpoint run --threads 1 --out scored --overlay
  traced toolkit-train --plugin ssd_mobilenet_v2 --set input_size=64 --set dataset.val=2 --max-steps 0 --out ssd
  traced toolkit-predict --checkpoint ssd/last.safetensors "$source/tests/cases/portrait_video/"{clip.mp4,same.png} \
    --threads 1 --out found --overlay
  [[ -s found/overlays/clip.mp4 && -s found/overlays/same.jpg ]] || fail "the overlays are missing"
  # OpenCV hands such a file to GDAL.
  printf 'NITF%0200d' 0 >other.png
  ! toolkit-predict --checkpoint ssd/last.safetensors other.png --out refused 2>said || fail "other.png was read"
  grep -q 'it is not an image' said || fail "toolkit-predict said: $(<said)"

  while read -r file; do
    [[ $file == "$tree"/* || $file == "${libtorch%/*}"/* ||
      ${file##*/} =~ ^(ld-linux-x86-64|lib(c|m|mvec|dl|pthread|resolv|rt|util|gcc_s|stdc\+\+|z|cuda))\.so ]] ||
      fail "the system's $file was loaded"
  done <loaded
  compgen -G "$tree/share/doc/toolkit-system/licenses/libopencv-core*" >/dev/null || fail "OpenCV's licence is missing"
}

mkl_kernels() {
  if ! compgen -G "$tree/lib/toolkit/libtorch/libmkl_core.so*" >/dev/null; then
    echo "Skipped: this LibTorch has no separate MKL"
    exit 77
  fi
  # MKL obeys MKL_ENABLE_INSTRUCTIONS only on Intel's processors.
  local choices=(MKL_CBWR=COMPATIBLE:def) choice
  if grep -q GenuineIntel /proc/cpuinfo && grep -qw avx2 /proc/cpuinfo; then
    choices+=(MKL_ENABLE_INSTRUCTIONS=AVX2:avx2 MKL_ENABLE_INSTRUCTIONS=SSE4_2:mc3)
  fi
  for choice in "${choices[@]}"; do
    traced env "${choice%:*}" toolkit-train --plugin unet_pipe --max-steps 1 --no-eval --threads 1
    grep -qF "$tree/lib/toolkit/libtorch/libmkl_${choice#*:}.so" loaded || fail "$choice was not taken"
  done
}

licenses() {
  local folder=$tree/share/doc/toolkit-libtorch/licenses package
  if [[ ! -d $folder && -e $build/lib/toolkit/libtorch/../build-hash ]]; then
    echo "Skipped: LibTorch's official zip comes without licences"
    exit 77
  fi
  grep -rq "From PyTorch" "$folder"/*torch-*/LICENSE || fail "LibTorch's licence is missing"
  # A library, and the package that it comes from.
  for package in libmkl_core:mkl libstdc++:libstdcxx libprotobuf:libprotobuf libcudnn:nvidia_cudnn; do
    compgen -G "$tree/lib/toolkit/libtorch/${package%:*}.so*" >/dev/null || continue
    [[ -n $(find "$folder/${package#*:}"* -type f -size +0) ]] || fail "${package%:*} has no licence"
  done
}

man_pages() {
  local command page flags flag warnings
  for command in "$tree"/bin/*; do
    page=$tree/share/man/man1/${command##*/}.1
    warnings=$(LC_ALL=C groff -man -ww -Tascii -P-cbou -rLL=500n "$page" 2>&1 >text)
    [[ -z $warnings ]] || fail "$page: $warnings"
    flags=$("$command" --help | sed -nE 's/^  (--[^ ]+).*/\1/p')
    [[ $flags == *--version* ]] || fail "no flags were found in the help of $command"
    for flag in $flags; do
      grep -qE -- "^ +$flag( |$)" text || fail "$page lacks $flag"
    done
  done
}

# Usage: completes EXPECTED WORD...     The cursor is after the last word.
completes() {
  local expected=$1 function
  shift
  COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
  # shellcheck source=/dev/null
  source "$tree/share/bash-completion/completions/$1"
  function=$(complete -p "$1" | sed -E 's/.*-F ([^ ]+).*/\1/')
  "$function" "$1" "${COMP_WORDS[COMP_CWORD]}" "${COMP_WORDS[COMP_CWORD - 1]}" || true
  [[ ${COMPREPLY[*]} == "$expected" ]] || fail "'$*' completes to '${COMPREPLY[*]}', not '$expected'"
}

completion() {
  completes "--max-steps --max-time" toolkit-train --max-
  completes "fastpose fastpose_duc" toolkit-predict --plugin f
  completes "--trainsize" toolkit-train --plugin pranet --trains
  completes "--resume" toolkit-train --plugin absent --resu
  completes "model.n_feat=" toolkit-train --plugin unet_pipe --set model.n_
  completes "coco_bbox coco_keypoints coco_segm" toolkit-eval --metric co
  completes "preview plan pack" toolkit-data p
  completes "--budget" toolkit-data plan --bu
  completes "--no-plan --no-eval" toolkit-train --no-
  completes "voc voc_map" toolkit-plugins info voc
  completes "$(find "$source/core/sdk/templates" -name manifest.yaml -printf '%h\n' | sed 's,.*/,,' | sort | xargs)" \
    toolkit-plugins new ""
  completes "tiny" toolkit-train --plugin-path "$build/tests/plugins" --plugin tin
  completes "" toolkit-train --data ""
}

# Installs the host with one family, and what that depends on, into a folder of the family's name.
install_family() {
  local component
  for component in toolkit-host toolkit-plugins-common "toolkit-plugins-$1"; do
    cmake --install "$build" --prefix "$scratch/$1" --component "$component" >/dev/null
  done
  ln -s "$tree/lib/toolkit/libtorch" "$1/lib/toolkit/libtorch"
}

# A plan names components of its own, which the family must have too. Usage: plans FAMILY DATA MODEL
plans() {
  local plan
  plan=$("$1/bin/toolkit-data" plan "$2" --set backbone=none --json)
  [[ $plan == *"\"plugin\":\"$3\""* ]] || fail "toolkit-plugins-$1 does not plan $3 for $2"
}

families() {
  local family file name model recipe models=0
  "$source/tests/manual/make_data.sh"
  while read -r family; do
    install_family "$family"
    for model in $("$family/bin/toolkit-plugins" list | awk '/^[^ ]/ { on = $0 == "model:" } on && /^  [^ ]/ { print $1 }'); do
      models=$((models + 1))
      # Resolving a recipe looks up each of its components. Without --data it is the small run's.
      "$family/bin/toolkit-train" --plugin "$model" --print-config >/dev/null
      "$family/bin/toolkit-train" --plugin "$model" --data . --no-plan --print-config >/dev/null
      while read -r recipe; do
        "$family/bin/toolkit-train" --config "$recipe" --data . --print-config >/dev/null
      done < <(grep -lx "plugin: $model" "$tree"/share/toolkit/recipes/*)
    done
    case $family in
      ssd) plans "$family" my_data dfine ;;
      pranet) plans "$family" my_masks pranet ;;
    esac
    if [[ $family != medical && $(readelf -d "$family"/lib/toolkit/plugins/*) =~ lib(ITK|gdcm) ]]; then
      fail "toolkit-plugins-$family needs ITK"
    fi
  done < <(sed -n 's/^Package: toolkit-plugins-//p' "$source/packaging/debian/control")

  local bundled=("$source"/plugins/models/*/manifest.yaml)
  ((models == ${#bundled[@]})) || fail "the packages have $models models, of ${#bundled[@]}"
  for file in "$tree"/lib/toolkit/plugins/*; do
    compgen -G "*/lib/toolkit/plugins/${file##*/}" >/dev/null ||
      fail "${file##*/} is in no package; add it to packaging/plugin_packages.txt"
  done
  while read -r name; do
    [[ -e $tree/lib/toolkit/plugins/$name.so ]] || fail "plugin_packages.txt names $name, which is not built"
  done < <(awk '/^[a-z]/ { for (i = 2; i <= NF; ++i) print $i }' "$source/packaging/plugin_packages.txt")
}

"$1"
