#!/usr/bin/env bash
# Has the program given export its functions, and links them into a C program with nothing but the C library.
set -euo pipefail

folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT
processors=(native)
[[ $(uname -m) != x86_64 ]] || processors+=(x86-64 x86-64-v3 x86-64-v4)
"$1" "$folder" "${processors[@]}"
cc -std=c11 -Wall -Wextra -Wpedantic -Werror -I"$folder" "$(dirname "$0")/use.c" "$folder"/*.o -lm -o "$folder/use"
"$folder/use"
