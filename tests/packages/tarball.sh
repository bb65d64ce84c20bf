#!/bin/sh
# tarball.sh FILE: unpacks it where git does not work, builds, installs, moves the tree and uses it.
# shellcheck source-path=SCRIPTDIR
. "$(dirname "$0")/common.sh"
tarball=$(realpath "$1")
release=$(basename "$tarball" .tar.gz)
version=${release##*-}
lib=lib/$(cc -print-multiarch)

mkdir "$scratch/bin"
printf '#!/bin/sh\ntouch "%s"\nexit 1\n' "$scratch/git-ran" >"$scratch/bin/git"
chmod +x "$scratch/bin/git"
PATH="$scratch/bin:$PATH"

cd "$scratch"
(umask 077 && tar -xzf "$tarball" --no-same-permissions)
quietly make -C "$release" -j"$(nproc)" install DESTDIR="$scratch/stage" PREFIX=/opt/nowhere LIBDIR="/opt/nowhere/$lib"
quietly make -C "$release" dist
cmp "$tarball" "$release/build/$release.tar.gz" || fail "packed again, it differs"
[ ! -e git-ran ] || fail "the build ran git"

tree=$scratch/moved
mv stage/opt/nowhere "$tree"
mv "$release" sources
[ -z "$(find "$tree" ! -perm -444)" ] || fail "some files are for their owner alone"
use_tree "$tree" "$tree/$lib" "$scratch/sources/examples"

[ "$(PKG_CONFIG_LIBDIR="$tree/$lib/pkgconfig" pkg-config --modversion accel-probe)" = "$version" ] ||
    fail "pkg-config has another version"
for request in "$version EXACT" 0.0.1 "0...$version" "COMPONENTS worker"; do
    cmake_finds "$tree/$lib/cmake" "$request" || fail "CMake refuses $request: $(cat "$scratch/log")"
done
for request in 999 "0.0.1 EXACT" "0...<$version" "COMPONENTS other"; do
    ! cmake_finds "$tree/$lib/cmake" "$request" || fail "CMake accepts $request"
done

! make -C sources uninstall PREFIX="$tree" LIBDIR="$scratch/elsewhere" >log 2>&1 || fail "LIBDIR may leave PREFIX"
quietly make -C sources uninstall PREFIX="$tree" LIBDIR="$lib"
[ -z "$(find "$tree" ! -type d -o -name '*accel*')" ] || fail "uninstall left something"
echo "tarball.sh: passed"
