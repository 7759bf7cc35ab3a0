#!/usr/bin/env bash
# Sets up, builds the fuzzers, and runs each for so many seconds. Without a time it makes a brief
# pass from a fixed seed. docs/testing.md has more.
#
#   tools/fuzz.sh [SECONDS]
set -euo pipefail
cd "$(dirname "$(readlink -f "$0")")/.."

if (($# > 1)) || [[ ! ${1:-1} =~ ^[1-9][0-9]*$ ]]; then
    echo "usage: tools/fuzz.sh [SECONDS]" >&2
    exit 2
fi

tools/setup.sh fuzz
cmake --preset fuzz --log-level=NOTICE >/dev/null
cmake --build --preset fuzz
rm -rf build-fuzz/seeds
PYTHONPATH=tools/python .venv/bin/python tests/fuzz/seed.py build-fuzz

cd build-fuzz
export ASAN_OPTIONS=intercept_tls_get_addr=0 # see tests/CMakeLists.txt
for target in model paddle tensor; do
    if (($#)); then
        corpus=corpus/$target
        options=("-max_total_time=$1" -entropic_scale_per_exec_time=1)
    else
        # From the seeds alone, and steered only by new branches, it is the same every time.
        corpus=brief/$target
        options=(-seed=1 -runs=20000 -use_cmp=0 -use_memmem=0 -use_counters=0 -entropic=0 -reload=0
            -verbosity=0 -print_funcs=0)
        rm -rf "$corpus"
    fi
    mkdir -p "$corpus"
    [[ $target == paddle ]] && length=32768 || length=8192
    "tests/fuzz_$target" "-max_len=$length" -timeout=120 -print_final_stats=1 "${options[@]}" \
        "$corpus" "seeds/$target"
done
