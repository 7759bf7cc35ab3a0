#!/usr/bin/env bash
# Sets up, builds Ebb and runs its tests. docs/testing.md describes the tiers.
#
#   tools/test.sh [--slow] [-DCMAKE_OPTION=VALUE]...
set -euo pipefail
cd "$(dirname "$(readlink -f "$0")")/.."

tier=first
cmake_options=()
for argument; do
    case $argument in
    --slow) tier=slow ;;
    -D*) cmake_options+=("$argument") ;;
    *)
        echo "usage: tools/test.sh [--slow] [-DCMAKE_OPTION=VALUE]..." >&2
        exit 2
        ;;
    esac
done

# The distribution has oneDNN 2 or 3, never both. conda-forge's build needs a newer libstdc++ than
# a C++ or Python host may have loaded already, so it is tested through the command alone.
test_with_onednn_3() {
    local version=3.13.4 build=build-onednn3
    local prefix=$PWD/$build/onednn-$version
    if [[ ! -e $prefix/include/dnnl.h ]]; then
        micromamba create --yes --quiet --prefix "$prefix" --override-channels \
            --channel conda-forge "onednn=$version=omp*"
    fi
    cmake --preset test -B $build "-DCMAKE_PREFIX_PATH=$prefix" "${cmake_options[@]}"
    cmake --build $build
    if [[ $(ldd $build/lib/ebb/ebb_onednn.so) != *"/onednn-$version/lib/libdnnl"* ]]; then
        echo "$build is linked to another oneDNN than $version: delete it and try again." >&2
        return 1
    fi
    EBB_BUILD_DIR=$build .venv/bin/python -m pytest -q -m "not slow" -k onednn \
        --ignore tests/python/test_lifetime.py --ignore-glob='*/test_'{package,compat}'_*'
}

# CUDA 12 has the compiler for cards before the GTX 1660, and cuDNN 9.10 is the last to run on them.
test_with_cuda_12() {
    local build=build-cuda12
    local prefix=$PWD/$build/toolkit
    if [[ ! -e $prefix/include/cudnn.h ]]; then
        micromamba create --yes --quiet --prefix "$prefix" --override-channels \
            --channel conda-forge cuda-version=12.9 cuda-nvcc-impl libcublas-dev libcudnn-dev=9.10
    fi
    cmake --preset test -B $build "-DEBB_NVCC=$prefix/bin/nvcc" "${cmake_options[@]}"
    cmake --build $build
    ctest --test-dir $build --parallel "$(nproc)" --output-on-failure --no-tests=error -R cuda
}

tools/setup.sh test
cmake --preset test "${cmake_options[@]}"
cmake --build build
ctest --test-dir build --build-config $tier --parallel "$(nproc)" --output-on-failure \
    --no-tests=error

if [[ $tier == slow ]]; then
    if command -v micromamba >/dev/null; then
        test_with_onednn_3
        test_with_cuda_12
    else
        echo "Skipped: the tests against oneDNN 3 and CUDA 12, which need micromamba." >&2
        [[ ${CI:-} != true ]]
    fi
fi
