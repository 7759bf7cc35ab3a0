#!/usr/bin/env bash
# Sets up, builds Ebb, and times it beside its peers. --help lists the workloads and options, and
# docs/benchmarks.md has the method.
#
#   tools/bench.sh [WORKLOAD]... [OPTION]...
set -euo pipefail
cd "$(dirname "$(readlink -f "$0")")/.."

tools/setup.sh peers
cmake --preset release --log-level=NOTICE >/dev/null
# Every backend that this machine can build, but for the GPU's.
mapfile -t backends < <(ninja -C build -t targets all | grep -o '^lib/ebb/[^:]*\.so' | grep -v cuda)
cmake --build build --target ebb_command ebb_fma_peak ebb_python "${backends[@]}" >&2
exec .venv/bin/python tools/python/bench.py "$@"
