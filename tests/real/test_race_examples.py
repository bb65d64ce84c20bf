"""The example commands, raced for real."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

ROOT = Path(__file__).parents[2]
COMMAND = ROOT / os.environ.get("BUILD", "build") / "bin/accel-probe"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("race")
    net = torch.nn.Sequential(torch.nn.Conv2d(3, 8, 3), torch.nn.ReLU()).eval()
    inputs = (torch.ones(1, 3, 32, 32),)
    torch.export.save(torch.export.export(net, inputs), path / "net.pt2")
    free = {"x": {0: "batch", 2: "height"}}
    torch.onnx.export(
        net, inputs, path / "net.onnx", input_names=["x"], dynamic_axes=free, dynamo=False
    )
    return path


def race(folder, model, example):
    script = [sys.executable, ROOT / "examples" / example]
    done = subprocess.run(
        [
            COMMAND,
            "race",
            folder / model,
            "--device",
            "cpu",
            "--rounds=1",
            "--force",
            "--json",
            "--",
            *script,
        ],
        env={**os.environ, "ACCEL_PROBE_CACHE": str(folder / "cache")},
        capture_output=True,
    )
    return json.loads(done.stdout)


@pytest.mark.parametrize(
    "words", [("net.pt2", "race_pytorch.py"), ("net.onnx", "race_onnxruntime.py")]
)
def test_an_example_times_every_candidate(folder, words):
    answer = race(folder, *words)
    assert {entrant["reason"] is None for entrant in answer["race"]["entrants"]} == {True}
    assert not answer["race"]["wall_time"]
    assert answer["choice"]["basis"] == "measured"


def test_a_missing_provider_is_a_failure(folder):
    settings = {
        "providers": ["NoExecutionProvider", "CPUExecutionProvider"],
        "provider_options": [{}, {}],
    }
    done = subprocess.run(
        [sys.executable, ROOT / "examples/race_onnxruntime.py"],
        env={
            "ACCEL_MODEL": str(folder / "net.onnx"),
            "ACCEL_SETTINGS": json.dumps(settings),
            "ORT_DISABLE_TELEMETRY": "1",
        },
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1
    assert "has no NoExecutionProvider" in done.stderr
