#!/usr/bin/env bash
# Sets up, builds Ebb, and has a pretrained ResNet-50 say what is in a photograph.
#
#   tools/demo.sh [IMAGE]
set -euo pipefail
photo=${1:+$(realpath -e -- "$1")}
cd "$(dirname "$(readlink -f "$0")")/.."

tools/setup.sh demo
echo "Building Ebb" >&2
cmake --preset release --log-level=NOTICE >/dev/null
cmake --build build --target ebb_command ebb_ref ebb_simd >&2

fetch=(.venv/bin/python tools/python/fetch.py)
model=$("${fetch[@]}" resnet50)
labels=$("${fetch[@]}" imagenet-labels)
if [[ -z $photo ]]; then
    photo=$("${fetch[@]}" photo)
    printf '\nA cup of espresso, photographed by Rachel Michetti (CC0): %s\n\n' "$photo"
fi

build/bin/ebb run "$model" --backends simd -i "x=$photo" --shape x=1x3x224x224 \
    --mean 0.485,0.456,0.406 --std 0.229,0.224,0.225 --top 5 --labels "$labels"
