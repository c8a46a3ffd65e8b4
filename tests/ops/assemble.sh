#!/usr/bin/env bash
# assemble.sh CUBIST TEST_PROGRAM FILTER KERNEL:ARCHITECTURE...
# Assembles the library's kernels that some tests launch. ptxas must be silent: it says so when it gives up speed.
set -euo pipefail
command -v ptxas >/dev/null || exit 77
folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT

CUBIST_CACHE_SIZE=0 CUBIST_DUMP=$folder "$2" --gtest_brief=1 --gtest_filter="$3"
rm "$folder"/*.check.cir
for wanted in "${@:4}"; do
  for kernel in "$folder/ops__${wanted%:*}"-*.cir; do
    "$1" compile "$kernel" --target "ptx:${wanted#*:}" >"$folder/kernel.ptx"
    ptxas -arch="${wanted#*:}" "$folder/kernel.ptx" -o /dev/null 2>&1 | tee "$folder/notes"
    [[ ! -s $folder/notes ]]
  done
done
