#!/usr/bin/env bash
# Lists the part of a LibTorch that an installed toolkit carries.
# Usage: runtime.sh libraries LIBTORCH_ROOT    a path a line
#        runtime.sh licenses LIBTORCH_ROOT     their packages' licences: package, tab, file or folder
# The second exits with 3 if some library has none.
set -euo pipefail
shopt -s nullglob
root=$(realpath "$2")

# A wheel's CUDA libraries are packages of their own, beside it.
declare -A path_of
for path in "${root%/*}"/nvidia/*/lib/*.so* "$root"/lib/*.so*; do path_of[${path##*/}]=$path; done
# Other system libraries load the system's zlib before LibTorch asks for one.
unset 'path_of[libz.so.1]'

# What the host links, and what is opened at run time and so is in no ELF header.
is_entry() {
  case $1 in
    libtorch.so | libtorch_cpu.so | libtorch_cuda.so) ;;
    libtorch_cuda_linalg.so | libcaffe2_nvrtc.so | libcudnn_*.so.* | libnvrtc-builtins.so.*) ;;
    libdnnl.so.3) ;;
    # MKL opens the kernels for the processor that it finds, and aborts if they are missing.
    libmkl_def.so.* | libmkl_mc*.so.* | libmkl_avx*.so.* | libmkl_vml_*.so.*) ;;
    *) return 1 ;;
  esac
}

# ldd would not do: it omits a second name for a file, such as conda's libgomp.so.1 for libomp.so.
declare -A needed
need() {
  [[ -n ${path_of[$1]:-} && -z ${needed[$1]:-} ]] || return 0
  needed[$1]=${path_of[$1]}
  local names name
  names=$(LC_ALL=C readelf -d "${needed[$1]}" | sed -n 's/.*(NEEDED).*\[\(.*\)\]/\1/p')
  for name in $names; do need "$name"; done
}
for name in "${!path_of[@]}"; do
  if is_entry "$name"; then need "$name"; fi
done

conda_licenses() {
  local record=$1 package cached
  package=$(basename "$record" .json)
  cached=$(sed -n 's/.*"extracted_package_dir": "\(.*\)".*/\1/p' "$record")
  if [[ -n $(ls -A "$root/licenses/$package" 2>/dev/null) ]]; then
    printf '%s\t%s\n' "$package" "$root/licenses/$package/"
  elif [[ -d $cached/info/licenses ]]; then
    printf '%s\t%s\n' "$package" "$cached/info/licenses/"
  fi
  # GCC's libraries install theirs.
  sed -n 's|^ *"\(share/licenses/[^"]*\)",\{0,1\}$|\1|p' "$record" | while read -r file; do
    printf '%s\t%s\n' "$package" "$root/$file"
  done
}

wheel_licenses() {
  local record=$1 package
  package=$(basename "${record%/*}" .dist-info)
  if [[ -d ${record%/*}/licenses ]]; then
    printf '%s\t%s\n' "$package" "${record%/*}/licenses/"
  else
    cut -d, -f1 "$record" | sed -nE '\%/(LICENSE|License|NOTICE|THIRD-PARTY)[^/]*$%p' | while read -r file; do
      printf '%s\t%s\n' "$package" "${root%/*}/$file"
    done
  fi
}

licenses() {
  local records=("$root"/conda-meta/*.json) reader=conda_licenses
  ((${#records[@]})) || records=("${root%/*}"/*.dist-info/RECORD) reader=wheel_licenses

  local -A unlicensed
  local name record names found
  for name in "${!needed[@]}"; do unlicensed[$name]=1; done
  for record in "${records[@]}"; do
    names=$(sed -nE 's%^( *"lib/|[^,"]*/lib/|\.\./\.\./)([^/,"]+)[,"].*%\2%p' "$record" |
      grep -Fx -f <(printf '%s\n' "${!needed[@]}")) || continue
    found=$("$reader" "$record")
    [[ -n $found ]] || continue
    echo "$found"
    for name in $names; do unset "unlicensed[$name]"; done
  done
  ((${#unlicensed[@]})) || return 0

  if [[ -d $root/licenses && $reader != conda_licenses ]]; then
    printf 'libtorch\t%s\n' "$root/licenses/"
    return
  fi
  local remedy="put their licences in $root/licenses"
  [[ $reader != conda_licenses ]] || remedy="conda's package cache has lost them, so install $root again"
  echo "no licence was found for ${!unlicensed[*]}; $remedy" >&2
  return 3
}

case $1 in
  libraries) printf '%s\n' "${needed[@]}" | sort ;;
  licenses) licenses ;;
  *) exit 2 ;;
esac
