#!/usr/bin/env bash
# Runs the tests with the plugins of build/, as they are, under a host that is built against
# another LibTorch, such as the torch folder of a CUDA wheel. Run ./run test first.
# Usage: other_libtorch.sh LIBTORCH_FOLDER [CTEST_OPTION...]
set -euo pipefail
root=$(realpath "$1")
shift
cd "$(dirname "${BASH_SOURCE[0]}")/.."
other=build/other-libtorch

LIBTORCH_ROOT=$root cmake --preset release -B "$other" -DTOOLKIT_TESTS=ON --log-level=WARNING
cmake --build "$other" --parallel "$(nproc)" --target toolkit-{data,eval,export,plugins,predict,train} unit_tests end_to_end_tests \
  mock_device torch_module_plugin
mkdir -p "$other/lib/toolkit"
cp -r build/lib/toolkit/plugins "$other/lib/toolkit/"
cp -rn build/tests/plugins/{*.so,broken,apart} "$other/tests/plugins/"
ctest --test-dir "$other" --output-on-failure -E '^(Architecture|Authors|Frozen|Installed)' "$@"
