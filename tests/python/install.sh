#!/bin/sh
# Installs each argument with pip into a fresh environment outside the checkout, and uses it there.
# A wheel also gets the tests that need no PyTorch.
set -eu
root=$(cd "$(dirname "$0")/../.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
unset MAKEFLAGS MAKELEVEL PYTHONPATH LD_LIBRARY_PATH ACCEL_PROBE_WORKER
export PYTHONDONTWRITEBYTECODE=1 PIP_DISABLE_PIP_VERSION_CHECK=1 ACCEL_PROBE_CACHE="$scratch/cache"
bin="$scratch/an environment/bin"

for source; do
    echo "Installing $source"
    rm -rf cache
    "${PYTHON:-python3}" -m venv --clear "${bin%/bin}"
    "$bin/pip" install --quiet --no-cache-dir "$source"
    "$bin/python" "$root/examples/choose.py" @resnet50
    # Only a worker that ran leaves scores for the command to find.
    "$bin/accel-probe" list --json | grep -q '"seconds"'
    "$bin/accel-probe" select @resnet50 | grep '^Use '
    case $source in *.whl)
        "$bin/pip" install --quiet --no-compile pytest onnx onnxruntime
        "$bin/pytest" -q -rs -p no:cacheprovider "$root/tests/python/test_binding.py" \
            "$root/tests/python/test_package.py" "$root/tests/python/test_onnxruntime.py" \
            "$root/tests/python/test_names.py"
        ;;
    esac
done
