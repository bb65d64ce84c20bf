#!/bin/sh
# deb.sh FOLDER: has lintian judge the packages there, and dpkg install them under a scratch root,
# which needs no privilege and leaves this machine's own packages alone.
# shellcheck source-path=SCRIPTDIR
. "$(dirname "$0")/common.sh"
packages=$(realpath "$1")
root=$scratch/root
PATH=$PATH:/usr/sbin:/sbin
cd "$scratch"

lintian --allow-root --no-cfg --no-override --fail-on error,warning "$packages"/*.changes

# Dependencies are checked against what this machine has.
mkdir -p "$root/var/lib/dpkg"
awk -v RS= -v ORS='\n\n' '!/^Package: (lib)?accel-probe/' /var/lib/dpkg/status >"$root/var/lib/dpkg/status"
scratch_dpkg() {
    dpkg --root="$root" --log=/dev/null --force-not-root --path-include='*' "$@"
}

! scratch_dpkg --install "$packages"/libaccel-probe1_*.deb >log 2>&1 || fail "the library comes without its worker"
grep -q 'depends on accel-probe-worker' log || fail "$(tail log)"
quietly scratch_dpkg --install "$packages"/accel-probe_*.deb "$packages"/accel-probe-worker_*.deb \
    "$packages"/libaccel-probe1_*.deb "$packages"/libaccel-probe-dev_*.deb

lib=$root/usr/lib/$(dpkg-architecture -q DEB_HOST_MULTIARCH)
for file in "$root/usr/bin/accel-probe" "$root/usr/libexec/accel-probe/accel-probe-worker" "$lib/libaccel-probe.so"; do
    readelf -d "$file" | grep -q BIND_NOW || fail "$file lacks the linker's hardening"
    nm -D "$file" | grep -q 'printf_chk' || fail "$file is not fortified"
done
use_tree "$root/usr" "$lib" "$root/usr/share/doc/libaccel-probe-dev/examples"

quietly scratch_dpkg --purge accel-probe accel-probe-worker libaccel-probe1 libaccel-probe-dev
[ -z "$(find "$root" -name '*accel*')" ] || fail "purging left something"
echo "deb.sh: passed"
