#!/usr/bin/env bash
# Checks the cuda backend on a real GPU, in under ten minutes. docs/cuda.md says what each stage is.
#
#   tools/gpu-check.sh --prepare    where packages can be installed: builds all that it needs, in
#                                   build-gpu/, which can be copied along with the source
#   tools/gpu-check.sh [memory|results|sanitizer|speed]...
set -euo pipefail
cd "$(dirname "$(readlink -f "$0")")/.."
bundle=$PWD/build-gpu

programs=(bin/ebb tests/list_ops tests/test_cuda_contract tests/lifetime/user_asan_c)
plugins=(lib/ebb/ebb_cuda.so lib/ebb/ebb_ref.so lib/ebb/ebb_simd.so lib/ebb/conform_relay.so)

prepare() {
    tools/setup.sh cuda
    cmake --preset test
    cmake --build build
    rm -rf "$bundle"
    mkdir -p "$bundle/libraries"
    (cd build && cp --parents "${programs[@]}" "${plugins[@]}" lib/libebb.so.1 "$bundle")
    # All but Ebb's own library and the C library's parts, which must be the other machine's.
    (cd build && ldd "${programs[@]}") | awk '$2 == "=>" { print $3 }' | sort -u |
        grep -vE '/lib(ebb|c|m|gcc_s)\.so' | xargs cp --target-directory "$bundle/libraries"
    local name
    for name in ocr-detector ocr-classifier ocr-recogniser photo; do
        EBB_CACHE_DIR=$bundle/cache .venv/bin/python tools/python/fetch.py $name >/dev/null
    done
    rm -r "$bundle/cache/wheels"
    tar -czf "$bundle/onnx-suite.tar.gz" -C .venv/lib/python*/site-packages/onnx/backend/test data
    du -sh "$bundle"
}

# Each stage has a time limit, and they add up to 570 s.
stage_memory() {
    timeout 120 "$bundle/tests/test_cuda_contract" "$("$python" tools/python/fetch.py seeded-vocoder)"
}

# run_tests SECONDS PYTEST_ARGUMENT...
run_tests() {
    local parallel=()
    if "$python" -c 'import xdist' 2>/dev/null; then
        parallel=(--numprocesses auto --maxprocesses 8)
    fi
    timeout "$1" "$python" -m pytest -q -p no:cacheprovider -m "gpu and not slow" "${parallel[@]}" \
        --ignore-glob='*/test_'{package,compat}'_*' "${@:2}" # the package is built for one Python
}

stage_results() {
    local files
    mapfile -t files < <(grep -lE '\b(card|any_backend)[,)]' tests/python/test_*.py)
    run_tests 180 "${files[@]}"
}

# NVIDIA's own kernels are left out: they are slow to check, and not Ebb's to fix.
stage_sanitizer() {
    local tool job jobs=() failed=0
    for tool in memcheck racecheck; do
        EBB_WRAPPER="compute-sanitizer --tool $tool --error-exitcode 99 --kernel-name kns=ebb_cuda_
            --report-api-errors no --max-connections 64 --racecheck-num-workers 2
            --log-file $scratch/$tool-%p.log" \
            run_tests 120 -k "not (tf32 or no_passes)" tests/python/test_cuda_kernels.py &
        jobs+=($!)
    done
    for job in "${jobs[@]}"; do
        wait "$job" || failed=1
    done
    cat "$scratch"/*check-*.log | sort | uniq -c | sort -rn | head -40
    # Exit codes hide what was found in a run that was meant to fail, and a tool that never attached.
    for tool in memcheck racecheck; do
        if ! grep -qs 'SUMMARY: 0' "$scratch/$tool"-*.log ||
            grep -qs 'SUMMARY: [1-9]' "$scratch/$tool"-*.log; then
            echo "$tool found errors, or checked nothing" >&2
            failed=1
        fi
    done
    return $failed
}

stage_speed() {
    timeout 150 "$python" tools/python/bench_gpu.py --ebb "$bundle/bin/ebb"
}

if [[ ${1:-} == --prepare ]]; then
    prepare
    exit
fi
(($#)) || set -- memory results sanitizer speed
for stage; do
    if ! declare -F "stage_$stage" >/dev/null; then
        echo "usage: tools/gpu-check.sh --prepare | [memory|results|sanitizer|speed]..." >&2
        exit 2
    fi
done
if [[ ! -e $bundle/onnx-suite.tar.gz ]]; then
    echo "There is no build-gpu/. Make it with tools/gpu-check.sh --prepare." >&2
    exit 2
fi

python=${PYTHON:-python3}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp -r "$bundle/cache" "$scratch"
tar -xzf "$bundle/onnx-suite.tar.gz" -C "$scratch"
export EBB_BUILD_DIR=$bundle EBB_CACHE_DIR=$scratch/cache ONNX_SUITE=$scratch/data
# PyTorch's wheels bring cuDNN and cuBLAS, outside the loader's path.
wheels=$("$python" -c 'import glob, sys
print(":".join(d for p in sys.path if p for d in glob.glob(p + "/nvidia/cu*/lib")))')
export LD_LIBRARY_PATH=$bundle/libraries${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}${wheels:+:$wheels}

"$bundle/bin/ebb" plugins --backends cuda --verbose # fails, with the reason, if there is no GPU
failures=()
for stage; do
    echo "== $stage (at $SECONDS s)"
    "stage_$stage" || failures+=("$stage")
done
if ((${#failures[@]})); then
    echo "== failed: ${failures[*]} (at $SECONDS s)"
    exit 1
fi
echo "== passed (at $SECONDS s)"
