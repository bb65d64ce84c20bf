# shellcheck shell=sh
# A scratch folder outside the checkout, and what is asked of every installed tree.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
scratch=$(cd "$(mktemp -d)" && pwd -P)
trap 'rm -rf "$scratch"' EXIT
export ACCEL_PROBE_CACHE="$scratch/cache"
unset ACCEL_PROBE_WORKER MAKEFLAGS MAKELEVEL BUILD PREFIX LIBDIR DESTDIR

fail() {
    echo "$(basename "$0"): $1" >&2
    exit 1
}

quietly() {
    "$@" >"$scratch/log" 2>&1 || { cat "$scratch/log" >&2 && fail "failed: $*"; }
}

# With nothing cached, a time shows that the program found its worker.
measures() {
    rm -rf "$ACCEL_PROBE_CACHE"
    quietly env OCL_ICD_VENDORS=/dev/null VK_DRIVER_FILES=/dev/null "$@" @resnet50
    grep -qE '[0-9] ms' "$scratch/log" || fail "$1 gave no time: $(cat "$scratch/log")"
}

# cmake_finds PREFIX REQUEST
cmake_finds() {
    rm -rf "$scratch/asks" && mkdir "$scratch/asks"
    cat >"$scratch/asks/CMakeLists.txt" <<END
cmake_minimum_required(VERSION 3.19)
project(asks NONE)
find_package(accel-probe $2 REQUIRED PATHS "$1" NO_DEFAULT_PATH)
find_package(accel-probe $2 REQUIRED)
END
    cmake -S "$scratch/asks" -B "$scratch/asks/out" >"$scratch/log" 2>&1
}

# use_tree PREFIX LIBDIR EXAMPLES
use_tree() {
    measures "$1/bin/accel-probe" select

    flags=$(PKG_CONFIG_LIBDIR="$2/pkgconfig" pkg-config --cflags --libs accel-probe)
    strictly="-Wall -Wextra -pedantic -Werror"
    # shellcheck disable=SC2086 # the flags are several words
    cc -std=c99 $strictly "$3/choose.c" $flags -Wl,-rpath,"$2" -o "$scratch/choose"
    # shellcheck disable=SC2086
    c++ -std=c++11 $strictly "$3/rank.cpp" $flags -Wl,-rpath,"$2" -o "$scratch/rank"
    measures "$scratch/choose"
    measures "$scratch/rank"

    quietly cmake -S "$3" -B "$scratch/out" -DCMAKE_PREFIX_PATH="$1"
    quietly cmake --build "$scratch/out"
    ldd "$scratch/out/choose" | grep -qF "$2/libaccel-probe.so" || fail "CMake linked another copy"
    ! ldd "$scratch/out/rank" | grep -E 'libaccel-probe|libpci' || fail "the static target links that"
    measures "$scratch/out/choose"
    measures "$scratch/out/rank"

    INSTALLED=$1 PYTHONDONTWRITEBYTECODE=1 pytest-3 -q -p no:cacheprovider --basetemp="$scratch/pytest" "$here"
}
