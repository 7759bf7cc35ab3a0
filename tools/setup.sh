#!/usr/bin/env bash
# Installs whatever is missing of the Debian or Ubuntu packages, and of the pinned Python packages
# in .venv. test includes demo, and adds scikit-learn, Paddle 3 and Paddle 2; the others include
# test. cuda adds NVIDIA's wheels, about 1 GiB, unless there is a toolkit with cuDNN already. peers
# adds OpenVINO, which tools/bench.sh times.
#
#   tools/setup.sh demo|test|lint|fuzz|cuda|peers
set -euo pipefail
cd "$(dirname "$(readlink -f "$0")")/.."

level=${1:-}
demo_packages=(ca-certificates cmake gcc libc6-dev libdnnl-dev libiniparser-dev libjansson-dev
    libnanopb-dev libstb-dev libyajl-dev ninja-build pkg-config python3 python3-venv)
test_packages=("${demo_packages[@]}" g++ libcmocka-dev libespeak-ng-dev libsndfile1-dev
    dpkg-dev file groff-base python3-dev qemu-user valgrind)
lint_packages=("${test_packages[@]}" clang-format clang-tidy git shellcheck)

install_system_packages() {
    if ! command -v apt-get >/dev/null; then
        echo "This is not Debian or Ubuntu; going on as if these were installed: $*" >&2
        return
    fi
    local package missing=() as_root=()
    for package; do
        dpkg-query --show --showformat '${db:Status-Status}\n' "$package" 2>/dev/null |
            grep -x installed >/dev/null || missing+=("$package")
    done
    ((${#missing[@]})) || return 0

    if ((EUID != 0)); then
        if ! command -v sudo >/dev/null; then
            echo "There is no sudo. As root, run: apt-get install ${missing[*]}" >&2
            exit 1
        fi
        as_root=(sudo)
    fi
    echo "Installing ${missing[*]}" >&2
    local apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq
        -o DPkg::Lock::Timeout=120)
    # One unreachable third-party source fails the update, and need not stop the installation.
    "${apt[@]}" update >&2 || true
    "${apt[@]}" install --no-install-recommends "${missing[@]}" >/dev/null
}

# pip_install NAME [PIP_OPTION]...
pip_install() {
    echo "Installing requirements/$1.txt in .venv" >&2
    .venv/bin/python -m pip install --quiet --disable-pip-version-check --only-binary :all: \
        --requirement "requirements/$1.txt" "${@:2}" >&2
}

install_python_packages() {
    local pins
    pins=$({ python3 --version && cat requirements/{cuda,demo,lint,test}.txt; } |
        sha256sum | cut -c 1-16)
    if [[ ! -x .venv/bin/python || ! -e .venv/pins-$pins ]]; then
        python3 -m venv --clear .venv
        touch ".venv/pins-$pins"
    fi
    if [[ ! -e .venv/has-$level ]]; then
        pip_install "$level"
        touch ".venv/has-$level"
    fi
}

# install_apart NAME [PIP_OPTION]...
# Nothing else depends on these, so a change to their pins leaves the rest of .venv alone.
install_apart() {
    if ! cmp --silent "requirements/$1.txt" ".venv/has-$1"; then
        pip_install "$1" --no-deps --no-compile "${@:2}"
        cp "requirements/$1.txt" ".venv/has-$1"
    fi
}

has_cuda_toolkit() {
    local nvcc
    nvcc=$(PATH=$PATH:/usr/local/cuda/bin command -v nvcc) &&
        printf '#include <%s>\n' cublasLt.h cudnn.h | "$nvcc" -E -x c++ - >/dev/null 2>&1
}

case $level in
demo) install_system_packages "${demo_packages[@]}" ;;
test) install_system_packages "${test_packages[@]}" ;;
fuzz)
    install_system_packages "${test_packages[@]}" clang libclang-rt-dev llvm
    level="test" # it needs no more Python packages
    ;;
cuda)
    install_system_packages "${test_packages[@]}"
    level="test"
    install_python_packages
    has_cuda_toolkit || level=cuda
    ;;
peers)
    install_system_packages "${test_packages[@]}"
    level="test"
    install_python_packages
    install_apart peers
    ;;
lint) install_system_packages "${lint_packages[@]}" ;;
*)
    echo "usage: tools/setup.sh demo|test|lint|fuzz|cuda|peers" >&2
    exit 2
    ;;
esac
install_python_packages
if [[ $level != demo ]]; then
    install_apart digits
    install_apart paddle
    install_apart paddle2 --upgrade --target .venv/paddle2
fi
