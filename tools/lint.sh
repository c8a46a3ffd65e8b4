#!/usr/bin/env bash
# tools/lint.sh BUILD: checks the format of all C++ and Python, runs ruff and mypy, and runs clang-tidy, with the
# compiler's warnings as errors, on all that the configured folder BUILD compiles.
set -euo pipefail
build=$1

git ls-files -z '*.cpp' '*.hpp' '*.cu' | xargs -0 clang-format-22 --dry-run --Werror
ruff format --check -q
ruff check -q
mypy
ninja -C "$build" -t targets all | sed -n 's/\(.*\.pch\):.*/\1/p' | xargs -r ninja -C "$build" --quiet
run-clang-tidy-22 -p "$build" -j "$(nproc)" -quiet -hide-progress -source-filter "^$PWD/(src|tools|examples|bench|tests|python)/.*\\.cpp$"
