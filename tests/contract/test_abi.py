"""Programs that were built against a release keep working."""

import os
import re
import subprocess

import pytest
from conftest import BUILD, ROOT

BASELINE = ROOT / "lib/accel-probe.abi"

# Functions take most of these as plain integers, so the baseline does not hold them.
COUNTED_FROM_ZERO = {
    "ACCEL_": "OK ERROR_NO_CANDIDATE ERROR_USAGE ERROR_INPUT ERROR_SYSTEM ERROR_CANCELLED",
    "ACCEL_API_": "NATIVE OPENCL VULKAN ROCM CUDA NNAPI",
    "ACCEL_PRECISION_": "FP32 FP16 INT8 BF16",
    "ACCEL_CONVERSION_": "NONE FP32 FP16 BF16 INT8_STATIC INT8_DYNAMIC EXPORT",
    "ACCEL_BASIS_": "NONE ESTIMATED PREDICTED MEASURED",
    "ACCEL_CACHE_": "USE REFRESH ONLY OFF",
    "ACCEL_FORMAT_": "TEXT JSON ENV HTML LABELS",
}
TEXT_FLAGS = "BRIEF VERBOSE EXPLAIN COLOR WARNINGS"


def breaks(old, new):
    """What abidiff says, or nothing if the new one only adds."""
    growth = ROOT / "tests/contract/growth.abignore"
    command = ["abidiff", "--no-added-syms", "--suppressions", growth, old, new]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert not result.returncode & 3, result.stderr
    return result.stdout if result.returncode else ""


def test_the_library_keeps_its_baseline():
    assert breaks(BASELINE, BUILD / "accel-probe.abi") == ""


@pytest.mark.parametrize(
    ("pattern", "replacement"),
    [
        (
            r"layout-offset-in-bits='\d+'(>\s+<var-decl name='batch')",
            r"layout-offset-in-bits='8'\1",
        ),
        (r"accel_cache_path", "accel_cache_folder"),
        (r"(name='ACCEL_FORMAT_JSON' value=)'1'", r"\1'7'"),
    ],
)
def test_a_break_is_noticed(tmp_path, pattern, replacement):
    changed = tmp_path / "changed.abi"
    changed.write_text(re.sub(pattern, replacement, BASELINE.read_text()))
    assert breaks(changed, BUILD / "accel-probe.abi")


def test_constants_keep_their_values():
    values = {
        prefix + name: value
        for prefix, names in COUNTED_FROM_ZERO.items()
        for value, name in enumerate(names.split())
    }
    values |= {f"ACCEL_TEXT_{name}": 1 << bit for bit, name in enumerate(TEXT_FLAGS.split())}
    header = (ROOT / "include/accel_probe.h").read_text()
    assert set(re.findall(r"^ +(ACCEL_\w+)", header, re.MULTILINE)) == set(values)
    source = header + "".join(
        f'_Static_assert({name} == {value}, "");\n' for name, value in values.items()
    )
    subprocess.run(
        [*os.environ["CC"].split(), "-fsyntax-only", "-xc", "-"],
        input=source,
        text=True,
        check=True,
    )
