"""The commands in the docs run, and their examples compile."""

import ast
import json
import os
import re
import subprocess

import pytest
from conftest import ROOT

PAGES = [
    ROOT / "README.md",
    ROOT / "CHANGELOG.md",
    ROOT / "CONTRIBUTING.md",
    ROOT / "tools/linux/hardware-kit/README.md",
    *sorted((ROOT / "docs").glob("*.md")),
]

# Commands that cannot run here, and why.
ELSEWHERE = {
    r"^(sudo )?(scripts/|(CASE=\S+ )?make |apt|tar |cmake |pip |cc |c\+\+ |cd )": "installs do",
    r"\b(ssh|kubectl)\b": "it needs other machines",
    r"\b(adb|NDK|DEPS|tflite)\b": "it needs a phone and the NDK",
    r"\.pt2\b": "make check-real runs it, with PyTorch",
}

APPLICATION = """
#include <accel_probe.h>
#include <stdio.h>
int start();
double time_one_inference(void);
const char *last_error(void);
"""


def blocks(language):
    for page in PAGES:
        text = page.read_text()
        for match in re.finditer(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
            yield pytest.param(
                match[1], id=f"{page.name}:{text.count(chr(10), 0, match.start()) + 1}"
            )


def screens():
    for block in blocks("text"):
        commands = re.findall(r"^\$ (.*)", block.values[0], re.MULTILINE)
        if commands and not block.id.startswith("doctor.md"):
            yield pytest.param("\n".join(commands), id=block.id)


@pytest.mark.parametrize("block", [*blocks("sh"), *screens()])
def test_commands_run(desk, block):
    block = re.sub(r"/etc/\S+", "labels", block)
    if re.search("--dim|--shape", block):
        block = block.replace("model.onnx", "free.onnx")
    lines, reasons = [], []
    for line in block.replace("\\\n", " ").splitlines():
        reason = next((why for pattern, why in ELSEWHERE.items() if re.search(pattern, line)), None)
        (reasons if reason else lines).append(reason or line)
    result = desk.run("\n".join(lines))
    assert result.returncode == 0, result.stdout + result.stderr
    if reasons:
        pytest.skip(f"{len(lines)} lines ran, and {len(reasons)} did not: {reasons[0]}")


@pytest.mark.parametrize("block", list(blocks("c")))
def test_c_compiles(block):
    source = block if "main(" in block else f"{APPLICATION}void example(void)\n{{\n{block}}}\n"
    flags = ["-std=c11", "-Wall", "-Werror", "-fsyntax-only", f"-I{ROOT}/include", "-xc", "-"]
    subprocess.run([*os.environ["CC"].split(), *flags], input=source, text=True, check=True)


@pytest.mark.parametrize("block", list(blocks("python")))
def test_python_calls_what_exists(block):
    package = "".join(path.read_text() for path in (ROOT / "python/accel_probe").glob("*.py"))
    for node in ast.walk(ast.parse(block)):
        if isinstance(node, ast.Call) and ast.unparse(node.func).startswith("accel_probe."):
            assert f"\ndef {node.func.attr}(" in package


@pytest.mark.parametrize("block", list(blocks("json")))
def test_profiles_are_read(desk, block):
    (desk.folder / "written.json").write_text(block)
    answer = desk.json("select @resnet50 --profile written.json")
    assert answer["choice"]["device"] in [device["id"] for device in json.loads(block)["devices"]]
    assert "unknown_key" not in [warning["code"] for warning in answer["warnings"]]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, _, anchor in re.findall(r"\]\((?!https?:)([^)#]*)(#([^)]*))?\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]
