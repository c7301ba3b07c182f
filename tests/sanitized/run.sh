#!/usr/bin/env bash
# Runs tests of the ordinary build with the sanitized parts of the host and the sanitized plugins.
# Usage: run.sh BUILD_FOLDER TEST_PROGRAM FILTER
set -euo pipefail
# shellcheck source=tests/sanitized/environment.sh
source "$(dirname "${BASH_SOURCE[0]}")/environment.sh" "$1"

# LD_PRELOAD cannot name a path with a space in it.
LD_LIBRARY_PATH+=:$sanitized/lib/toolkit
preloaded=(env "LD_PRELOAD=${runtime##*/} libsanitized_host.so" "TOOLKIT_TEST_PLUGINS=$sanitized/lib/toolkit/plugins")

bindings=$("${preloaded[@]}" LD_DEBUG=bindings "$1/bin/toolkit-plugins" list 2>&1 | grep read_elf_section)
if grep -v 'to .*libsanitized_host' <<<"$bindings"; then
  echo "error: the sanitized functions do not take the host's place" >&2
  exit 1
fi
"${preloaded[@]}" "$1/tests/$2" --gtest_brief=1 --gtest_filter="$3"
