#!/usr/bin/env bash
# Sets up, builds Ebb, and times it beside ONNX Runtime. --help lists the models and options.
#
#   tools/bench.sh [MODEL]... [OPTION]...
set -euo pipefail
cd "$(dirname "$(readlink -f "$0")")/.."

tools/setup.sh test
cmake --preset release --log-level=NOTICE >/dev/null
cmake --build build --target ebb_command ebb_ref ebb_onednn >&2
exec .venv/bin/python tools/python/bench.py "$@"
