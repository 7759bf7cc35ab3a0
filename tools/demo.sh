#!/usr/bin/env bash
# Sets up, builds Ebb, and has a pretrained ResNet-50 say what is in a photograph. Then it
# gives the model a request that is too large for its memory limit.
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

run=(build/bin/ebb run "$model" --backends simd -i "x=$photo" --mean "0.485,0.456,0.406"
    --std "0.229,0.224,0.225")
"${run[@]}" --shape x=1x3x224x224 --top 5 --labels "$labels"

large=(--shape x=1x3x1280x1280 --memory-limit 160M)
printf '\nThe same at 1280x1280, under a limit of 160 MiB. Whole, it is refused:\n\n'
"${run[@]}" "${large[@]}" --disable-pass tile 2>&1 || (($? == 4))
printf '\nIn tiles it runs, and its memory ebbs afterwards:\n\n'
"${run[@]}" "${large[@]}" --wait 2
