# shellcheck shell=bash
# Builds with Clang's sanitizers, and runs the fuzz targets or the C++ tests. Sourced by tools/dev.

build_sanitized() {
  local folder=$1 flags=$2 target=$3
  shift 3
  install_packages clang libclang-rt-dev
  need_programs clang++
  cmake -S "$ROOT" -B "$folder" --log-level=WARNING -DCMAKE_BUILD_TYPE=Fuzz \
    -DCMAKE_CXX_COMPILER=clang++ -DCMAKE_CXX_FLAGS="$flags" -DTRAINDIFF_WORKLOADS=OFF "$@" >&2
  cmake --build "$folder" --parallel "$(nproc)" --target "$target" >&2
}

# The fuzzer and the tests share this build.
build_with_asan() {
  local flags=(-O1 -g1 "-fsanitize=address,undefined,fuzzer-no-link" -fno-sanitize-recover=all
    -D_GLIBCXX_ASSERTIONS -DFUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION)
  build_sanitized "$ROOT/build-fuzz" "${flags[*]}" "$1" -DTRAINDIFF_LIBFUZZER=ON
}

run_sanitized_tests() {
  build_with_asan traindiff_unit_tests
  "$ROOT/build-fuzz/bin/traindiff_unit_tests"
  build_sanitized "$ROOT/build-tsan" "-O1 -g1 -fsanitize=thread" traindiff_unit_tests
  TSAN_OPTIONS=halt_on_error=1 "$ROOT/build-tsan/bin/traindiff_unit_tests"
}

# Runs the named targets, or all, one after another.
run_fuzzers() {
  build_with_asan traindiff_fuzz
  local fuzzer=$ROOT/build-fuzz/bin/traindiff_fuzz status=0 name corpus
  for name in ${*:-$("$fuzzer")}; do
    corpus=$CACHE/fuzz/$name
    mkdir -p "$corpus"
    if TRAINDIFF_FUZZ_TARGET=$name "$fuzzer" -max_total_time="${FUZZ_SECONDS:-600}" -timeout=60 \
      -rss_limit_mb=4096 -artifact_prefix="$corpus-" "$corpus" 2>"$corpus.log"; then
      echo "$name: $(tail -n 1 "$corpus.log")"
    else
      echo "$name: FAILED; see $corpus.log"
      status=1
    fi
  done
  return $status
}
