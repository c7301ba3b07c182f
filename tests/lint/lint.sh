#!/usr/bin/env bash
# Lints the whole tree. Needs a finished build with the tests; ./run lint sees to that.
# Usage: lint.sh JOBS [--fix]
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
jobs=$1
cache=${XDG_CACHE_HOME:-$HOME/.cache}/toolkit

ruff_version=0.14.0
ruff=$cache/ruff-$ruff_version/bin/ruff
if [[ ! -x $ruff ]]; then
  packaging/system_packages.sh python
  python3 -m venv "$cache/ruff-$ruff_version"
  "$cache/ruff-$ruff_version/bin/pip" install -q "ruff==$ruff_version"
fi

folders=(apps core plugins tests)
mapfile -t sources < <(find "${folders[@]}" -name '*.c' -o -name '*.cpp' | sort)
mapfile -t headers < <(find "${folders[@]}" -name '*.h' -o -name '*.hpp' -o -name '*.inc')
mapfile -t scripts < <(find packaging plugins tests -name '*.sh')

if [[ ${2:-} == --fix ]]; then
  clang-format-19 -i "${sources[@]}" "${headers[@]}"
  "$ruff" format -q --no-cache tests
fi
clang-format-19 --dry-run --Werror "${sources[@]}" "${headers[@]}"
shellcheck run .ci/run packaging/completion/* "${scripts[@]}"
"$ruff" format -q --no-cache --check tests
"$ruff" check -q --no-cache tests

# Clang cannot read GCC's precompiled headers, and does not know all its flags.
mkdir -p build/lint "$cache/clang-tidy"
sed -E 's/ -include (\\"[^"]*|[^ ]*)cmake_pch\.hxx(\\")?//; s/ -(fpch-preprocess|Winvalid-pch|Wno-restrict|Wno-subobject-linkage)//g' \
  build/compile_commands.json >build/lint/compile_commands.json
ninja -C build -t deps >build/lint/dependencies.txt

# What the build compiles as one unit is checked as one.
mapfile -t units < <(sed -nE 's|^ *"file": ".*/(build/.*/unity/[^/]*)",?$|\1|p' build/compile_commands.json)
{
  printf '%s\n' "${units[@]}"
  printf '%s\n' "${sources[@]}" | grep -vxFf <(sed -E 's|^#include "(\.\./)*(.*)"$|\2|; /^$/d' "${units[@]}")
} | xargs -L 1 -P "$jobs" tests/lint/tidy_unit.sh "$cache/clang-tidy"
echo "Lint: ${#sources[@]} sources, ${#headers[@]} headers and the scripts are clean."
