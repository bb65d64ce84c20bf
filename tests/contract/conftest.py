"""A folder with the models and profiles that the docs speak of, and the command on PATH."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnxruntime.quantization import quantize_dynamic

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ["BUILD"])

# A short budget for bench, so that the examples take seconds.
COMMAND = f"""#!/bin/sh
case "$*" in bench*--budget*) ;; bench*) set -- "$@" --budget 1s ;; esac
exec {BUILD}/bin/accel-probe "$@"
"""


def save_model(path, height=32, width=32, length=16):
    def port(name, *shape):
        return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)

    def weights(name, *shape):
        return numpy_helper.from_array(np.random.default_rng(1).random(shape, np.float32), name)

    graph = helper.make_graph(
        [
            helper.make_node("Conv", ["pixel_values", "filters"], ["features"]),
            helper.make_node("MatMul", ["tokens", "matrix"], ["scores"]),
        ],
        "example",
        [
            port("pixel_values", "batch", 3, height, width),
            port("tokens", "batch", length, 64),
        ],
        [port("features", None, None, None, None), port("scores", None, None, None)],
        [weights("filters", 8, 3, 3, 3), weights("matrix", 64, 64)],
    )
    onnx.save(
        helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 17)]), path
    )


class Desk:
    def __init__(self, folder):
        self.folder = folder
        self.environment = {
            **{name: value for name, value in os.environ.items() if not name.startswith("ACCEL_")},
            "PATH": f"{folder}/bin:{os.environ['PATH']}",
            "ACCEL_PROBE_CACHE": str(folder / "cache"),
        }

    def script(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(0o755)

    def run(self, commands):
        return subprocess.run(
            ["sh", "-ec", commands],
            cwd=self.folder,
            env=self.environment,
            capture_output=True,
            text=True,
            check=False,
        )

    def json(self, arguments):
        return json.loads(self.run(f"accel-probe --json {arguments}").stdout)


@pytest.fixture(scope="session")
def desk(tmp_path_factory):
    desk = Desk(tmp_path_factory.mktemp("desk"))
    folder = desk.folder
    save_model(folder / "model.onnx")
    save_model(folder / "free.onnx", "height", "width", "sequence_length")
    shutil.copy(folder / "model.onnx", folder / "resnet50.onnx")
    quantize_dynamic(
        folder / "model.onnx", folder / "model_int8.onnx", op_types_to_quantize=["MatMul"]
    )
    shutil.copytree(ROOT / "tests/data/users", folder / "fleet")
    for name in ("laptop.json", "zen5.json"):
        shutil.copy(ROOT / "tests/data" / name, folder)
    (folder / "examples").symlink_to(ROOT / "examples")
    desk.script("bin/accel-probe", COMMAND)
    desk.script("build/bin/accel-probe", COMMAND)
    for program in ("serve", "bench"):
        desk.script(program, '#!/bin/sh\ntest -f "$1" && test "$3" -gt 0\n')
    return desk
