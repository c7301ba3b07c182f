#!/usr/bin/env bash
# For the scripts beside it: the sanitized build's folder, its sanitizers' library and their options.
# Usage: source environment.sh BUILD_FOLDER
sanitized=$1/sanitized
if [[ ! -x $sanitized/bin/fuzz ]]; then
  echo "Skipped: there is no build in $sanitized; ./run test makes it"
  exit 77
fi
runtime=$(clang-19 --print-file-name=libclang_rt.asan-x86_64.so)
export LD_LIBRARY_PATH=${runtime%/*}
# nlohmann's ordered map has eight more bytes of padding under Clang than under GCC.
export ASAN_OPTIONS=new_delete_type_mismatch=0:external_symbolizer_path=/usr/bin/addr2line
export UBSAN_OPTIONS=print_stacktrace=1
leaks=$(realpath "$(dirname "${BASH_SOURCE[0]}")")/leaks.txt
export LSAN_OPTIONS="print_suppressions=0:suppressions='$leaks'"
