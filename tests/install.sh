#!/bin/sh
# Installs, moves the tree, and uses it as a person and as a C and a C++ program would.
set -eu
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export ACCEL_PROBE_CACHE="$scratch/cache"
unset ACCEL_PROBE_WORKER
tree="$scratch/moved"

fail() {
    echo "install.sh: $1" >&2
    exit 1
}

${MAKE:-make} -s install DESTDIR="$scratch/stage" PREFIX=/opt/nowhere >/dev/null
mv "$scratch/stage/opt/nowhere" "$tree"
"$tree/bin/accel-probe" | grep -q 'native *ready' || fail "the moved command finds no worker"

export PKG_CONFIG_PATH="$tree/lib/pkgconfig"
flags=$(pkg-config --cflags --libs accel-probe)
# shellcheck disable=SC2086 # the flags are several words
${CC:-cc} -std=c99 -pedantic -Werror examples/choose.c $flags -Wl,-rpath,"$tree/lib" -o "$scratch/shared"
# shellcheck disable=SC2086
${CXX:-c++} -x c++ -Werror examples/choose.c $flags -o "$scratch/cxx"
${CC:-cc} examples/choose.c -I"$tree/include" "$tree/lib/libaccel-probe.a" -lm -o "$scratch/static"
cold=$("$scratch/shared" @resnet50)
echo "$cold" | grep -q 'about .* ms' || fail "the shared library gave no timing: $cold"
[ "$("$scratch/static" @resnet50 | head -n 1)" = "$(echo "$cold" | head -n 1)" ] ||
    fail "the static library answers differently"

declared=$(grep -oE '\baccel_[a-z_]+\(' include/accel_probe.h | tr -d '(' | grep -vx accel_probe | sort -u)
exported=$(nm -D --defined-only "$tree/lib/libaccel-probe.so" | awk '$2 != "A" {sub(/@.*/, "", $3); print $3}' | sort)
[ "$declared" = "$exported" ] || fail "the shared library's exports are not the header's"
[ "$declared" = "$(nm -g --defined-only "$tree/lib/libaccel-probe.a" | awk 'NF == 3 {print $3}' | sort)" ] ||
    fail "the static library's exports are not the header's"
for name in $declared; do
    grep -q "$name(" "$tree/share/man/man3/$name.3" || fail "$name has no manual page"
done
if readelf -d "$tree/lib/libaccel-probe.so" | grep -qE 'hwloc|libpci'; then
    fail "the library links what only the worker may"
fi

${MAKE:-make} -s uninstall PREFIX="$tree"
[ -z "$(find "$tree" ! -type d)" ] || fail "uninstall left files"
[ -z "$(find "$tree" -name '*accel*')" ] || fail "uninstall left folders"
echo "install.sh: passed"
