#!/usr/bin/env bash
# Makes a tree of a finished build that needs nothing of the system but glibc, GCC's runtime and
# zlib. ./run bundle builds first, and packs it.
# Usage: bundle.sh BUILD_FOLDER NEW_FOLDER [--no-libtorch]
set -euo pipefail
umask 022
here=$(realpath "$(dirname "${BASH_SOURCE[0]}")")
build=$(realpath "$1")
mkdir -p "$(dirname "$2")" && mkdir "$2"
tree=$(realpath "$2")
system=$tree/lib/toolkit/system
licenses=$tree/share/doc/toolkit-system/licenses
libtorch=$(sed -n 's/^LIBTORCH_ROOT:[A-Z]*=//p' "$build/CMakeCache.txt")

install_component() { cmake --install "$build" --prefix "$tree" --strip --component "$1" >/dev/null; }

install_libtorch() {
  local problem
  if ! problem=$("$here/runtime.sh" licenses "$libtorch" 2>&1 >/dev/null); then
    echo "error: $problem" >&2
    exit 2
  fi
  install_component toolkit-libtorch
}

install_use_torch() {
  local version cuda=no
  version=$(sed -nE 's/^#define TORCH_VERSION_(MAJOR|MINOR|PATCH) //p' \
    "$libtorch/include/torch/headeronly/version.h" | paste -sd.)
  [[ ! -e $libtorch/lib/libtorch_cuda.so ]] || cuda=yes
  sed "s/@version@/$version/; s/@cuda@/$cuda/" "$here/use_torch.sh" | install /dev/stdin "$tree/use-torch"
  echo "Before its first use, run use-torch in the bundle. It needs torch $version." >&2
}

# OpenCV's codecs link GDAL, which brings a hundred libraries, for formats that the toolkit does not
# read. In this GDAL every function returns 0, which is how GDALOpen refuses a file.
# Usage: make_gdal_without_drivers ITS_USER NAME
make_gdal_without_drivers() {
  nm -D --undefined-only --format=just-symbols "$1" | sed -n 's/.*GDAL.*/long &(void) { return 0; }/p' |
    cc -x c -shared -fPIC -s "-Wl,-soname,$2" -o "$system/$2" -
}

# Copies the system's libraries that a file needs, and theirs.
declare -A path_of
copied=()
copy_needed() {
  local name
  for name in $(patchelf --print-needed "$1"); do
    [[ -n ${path_of[$name]:-} && ! -e $system/$name ]] || continue
    case $name in
      # A copy of these could be older than what the system's own libraries need.
      libc.so.* | libm.so.* | libmvec.so.* | libdl.so.* | libpthread.so.* | libresolv.so.* | librt.so.*) ;;
      libgcc_s.so.* | libstdc++.so.* | libz.so.*) ;;
      libgdal.so.*) make_gdal_without_drivers "$1" "$name" ;;
      *)
        install -m 644 "${path_of[$name]}" "$system/$name"
        patchelf --set-rpath "\$ORIGIN" "$system/$name"
        copied+=("$(realpath "${path_of[$name]}")")
        copy_needed "${path_of[$name]}"
        ;;
    esac
  done
}

copy_licenses() {
  local packages package
  # Debian 12 lists some files under /lib, and the rest under /usr/lib.
  packages=$(dpkg-query --search "${copied[@]/#\/usr/*}" | sed -E '/^diversion/d; s/:.*//' | sort -u)
  for package in $packages; do
    install -D -m 644 "/usr/share/doc/$package/copyright" "$licenses/$package"
  done
  cp -rL /usr/share/common-licenses "$licenses/"
  # shellcheck disable=SC2016
  xargs dpkg-query --show --showformat '${source:Package} ${source:Version}\n' <<<"$packages" |
    sort -u >"$licenses/../debian_sources.txt"
}

for component in toolkit-host libtoolkit1 toolkit-sdk \
  $(awk '/^[a-z]/ && !seen[$1]++ { print "toolkit-plugins-" $1 }' "$here/plugin_packages.txt"); do
  install_component "$component"
done
mapfile -t own < <(find "$tree/bin" "$tree/lib" -type f \( -name 'toolkit-*' -perm -u+x -o -name '*.so*' \))

while read -r name path; do path_of[$name]=$path; done < <(env -u LD_LIBRARY_PATH ldd "${own[@]}" |
  awk '$2 == "=>" && $3 ~ "^(/usr)?/lib" && $1 !~ /^lib(torch|c10|toolkit)/ { print $1, $3 }' | sort -u)
mkdir "$system"
for file in "${own[@]}"; do
  copy_needed "$file"
  patchelf --add-rpath "\$ORIGIN/$(realpath --relative-to "${file%/*}" "$system")" "$file"
done
copy_licenses
install -m 644 "$here/toolkit.def" "$tree/share/toolkit/"

if [[ ${3:-} == --no-libtorch ]]; then install_use_torch; else install_libtorch; fi
