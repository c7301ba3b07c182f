#!/usr/bin/env bash
# Checks the direction of dependencies:  apps -> core/host -> core/abi <- core/sdk <- plugins
# Usage: architecture.sh SOURCE_FOLDER BUILD_FOLDER
set -euo pipefail
cd "$1"
build=$2
faults=0

fault() {
  echo "FAULT: $1" >&2
  faults=$((faults + 1))
}

# forbid RULE PATTERN PATH...
forbid() {
  local status=0
  grep -rnP --include='*.[ch]' --include='*.[ch]pp' --include='*.inc' --include='*.yaml' "$2" "${@:3}" || status=$?
  ((status == 1)) || fault "$1"
}

torch='#include <(ATen|c10|torch)/'
forbid "the ABI includes only itself and three C headers" \
  '#include (?!"toolkit/abi/|<std(bool|def|int)\.h>)' core/abi
forbid "the SDK includes only the ABI and the standard library" \
  '#include (?!"toolkit/(abi|sdk|embed)|<[a-z_]+>)' --exclude=libtorch.hpp core/sdk core/embed/include/toolkit/embed.hpp
forbid "the host includes nothing of the SDK, the plugins or the commands" \
  '#include "(?!host/|toolkit/abi|migrations|page_files|recipe_schema)' core/host
forbid "the host and the commands use neither OpenCV nor ITK" '#include [<"](opencv|itk)' core/host apps
forbid "the commands reach LibTorch only through the host" "$torch|toolkit/sdk" apps
forbid "the host names no model or dataset format" '(?i)\b(ssd|coco|voc|resnet|pranet|unet)' --exclude=migrations.yaml core/host core/embed apps
forbid "only the commands print, exit or handle signals" \
  '\b(std::(cout|cerr)(?!\.rdbuf)|stderr|stdout|printf|fmt::print|_?exit\(|abort\(|signal\(|sigaction)' --exclude-dir=examples core/host core/embed plugins
forbid "plugins include neither the host, LibTorch nor each other" \
  "$torch"'|#include "(?!toolkit/|common/|[a-z_]+\.hpp")' --exclude-dir=examples plugins

# The host's folders are layers, lowest first: a file includes only its own and those before it.
layers=(base kernels record manifest recipe storage distributed ops plugin weights data pack results
  network graph pipeline report run infer export train jobs conformance)
[[ $(printf 'core/host/%s/\n' "${layers[@]}" | sort) == $(printf '%s\n' core/host/*/ | sort) ]] ||
  fault "the host's folders are not the layers that this script lists"
below=
for layer in "${layers[@]}"; do
  below+="|$layer"
  forbid "core/host/$layer includes no layer above it" "#include [\"<]host/(?!(${below#|})/\w)" "core/host/$layer"
done

for header in core/abi/include/toolkit/abi/*.h core/embed/include/toolkit/embed.h; do
  cc -std=c11 -pedantic-errors -fsyntax-only -I core/abi/include "$header" || fault "$header is not C11"
  c++ -std=c++11 -pedantic-errors -fsyntax-only -I core/abi/include -x c++ "$header" || fault "$header is not C++"
done

while read -r operation; do
  grep -qF "$operation(" core/abi/operations.txt || fault "the SDK uses $operation, which is not promised"
done < <(grep -rhoP '(call<|operation\()"\K\w+::[\w.]+' core/sdk)

for manifest in plugins/*/*/manifest.yaml; do
  [[ $manifest != plugins/examples/* ]] || continue
  plugin=$build/lib/toolkit/plugins/$(basename "$(dirname "$manifest")").so
  exported=$(nm -D --defined-only --format=just-symbols "$plugin")
  [[ $exported == tk_plugin_entry ]] || fault "$plugin exports: $exported"
  [[ $(ldd "$plugin") != *lib@(torch|c10|toolkit_host)*.so* ]] || fault "$plugin links LibTorch or the host"
done
[[ $(ldd "$build/bin/toolkit-train") != *lib@(opencv|ITK)* ]] || fault "the host links OpenCV or ITK"
if nm -D --defined-only --format=just-symbols "$build/lib/libtoolkit.so" | grep -v '^tk_'; then
  fault "libtoolkit exports more than its C API"
fi

((faults == 0))
