#!/usr/bin/env bash
# Fuzzes one parser under ASan and UBSan. It needs clang-19, libclang-rt-19-dev and `./dev build lamina_tensor`.
# usage: tests/fuzz/run.sh npy|safetensors [LIBFUZZER FLAGS] [FOLDERS OF SEEDS]
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
format=${1:?name a format: npy or safetensors}
out="$root/build/fuzz/$format"
mkdir -p "$out/corpus"

# Only the parser is instrumented. The rest comes from the ordinary build.
read -ra libraries <<<"$(pkg-config --libs absl_status absl_strings libhwy)"
clang++-19 -std=c++20 -O1 -gline-tables-only -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all \
  -I"$root/build/tensor/include" "$root/tests/fuzz/$format.cc" \
  "$root"/tensor/io/{errors,source,stored_tensor,"${format}_header"}.cc "$root/build/tensor/liblamina_tensor.a" \
  "${libraries[@]}" -Wl,--gc-sections -lopenblas -llapacke -l:libgomp.so.1 -o "$out/fuzzer"
exec "$out/fuzzer" -max_total_time=600 -timeout=10 -malloc_limit_mb=64 -artifact_prefix="$out/" "$out/corpus" "${@:2}"
