#!/bin/sh
# Runs one fuzzer, and shows its output only if it fails.
#
#   run.sh BUILD NAME brief RUNS
#   run.sh BUILD NAME long SECONDS
set -eu
build=$1 name=$2 length=$3 amount=$4
log=$build/$name.log
mkdir -p "$build/failures"

if [ "$length" = brief ]; then
    # For the same inputs each time: the seeds in a fixed order, and no compared values, some of
    # which are addresses.
    seeds=$(printf '%s,' "$build/seeds/$name"/*)
    set -- -seed=1 -runs="$amount" -use_cmp=0 -seed_inputs="${seeds%,}"
else
    mkdir -p "$build/corpus/$name"
    set -- -max_total_time="$amount" "$build/corpus/$name" "$build/seeds/$name"
fi

export ASAN_OPTIONS="quarantine_size_mb=32:${ASAN_OPTIONS:-}" UBSAN_OPTIONS=print_stacktrace=1
unset DEBUGINFOD_URLS
if ! "$build/fuzz_$name" -rss_limit_mb=1024 -malloc_limit_mb=300 -timeout=20 -print_funcs=0 \
    -artifact_prefix="$build/failures/$name-" "$@" >"$log" 2>&1; then
    grep -av '^#[0-9]' "$log" | tail -n 100
    echo "fuzz_$name failed. To see it again, run $build/fuzz_$name on the file named above."
    exit 1
fi
echo "fuzz_$name: $(grep -a '^Done' "$log"), $(grep -a DONE "$log" | grep -o 'cov: [0-9]*')"
