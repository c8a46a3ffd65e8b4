#!/usr/bin/env bash
# check.sh BUILD: packs the built library, unpacks it outside the checkout, and builds and runs a user's
# program against it there.
set -euo pipefail
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

cpack --config "$1/CPackConfig.cmake" -G TGZ -B "$work"
mkdir "$work/prefix"
tar -xf "$work"/cubist-*.tar.gz -C "$work/prefix" --strip-components=1
cp -r "$(dirname "$0")/consumer" "$work"
cmake -S "$work/consumer" -B "$work/build" -G Ninja -DCMAKE_PREFIX_PATH="$work/prefix"
cmake --build "$work/build"
CUBIST_CACHE_SIZE=0 "$work/build/consumer"
