"""The reader against PyTorch's counter and real files; the printed settings against the runtime."""

import json
import os
import subprocess
from pathlib import Path

import huggingface_hub
import numpy as np
import onnx
import onnxruntime
import pytest
import zoo
from onnx.backend.test.case.node import collect_testcases
from onnxruntime.transformers import optimizer

BUILD = Path(os.environ.get("BUILD", "build"))


def probe(*arguments):
    command = [BUILD / "bin/accel-probe", *arguments, "--json"]
    environment = {**os.environ, "ACCEL_PROBE_CACHE": str(BUILD / "tests/cache")}
    return json.loads(subprocess.check_output(command, env=environment))


def assert_agrees(path, facts, batch=1):
    workload = probe("inspect", path, "--batch", str(batch))
    assert workload["warnings"] == []
    assert workload["macs"] == pytest.approx(batch * facts["macs"], rel=0.001)
    assert workload["outputs"][0]["shape"] == [batch, *facts["shape"][1:]]
    return workload


EXPORTS = [(name, "dynamo") for name in zoo.ARCHITECTURES] + [
    (name, "torchscript") for name in zoo.ARCHITECTURES if name not in zoo.DYNAMO_ONLY
]


@pytest.mark.parametrize(("name", "exporter"), EXPORTS)
@pytest.mark.parametrize("batch", [1, 3])
def test_macs_match_pytorchs_counter(name, exporter, batch):
    assert_agrees(*zoo.exported(name, exporter), batch)


@pytest.mark.parametrize("name", ["resnet18", "efficientnet_b0", "shufflenet_v2_x1_0", "minilm"])
@pytest.mark.parametrize("conversion", zoo.CONVERSIONS)
def test_converted_files_are_the_same_work(name, conversion):
    workload = assert_agrees(*zoo.converted(name, conversion))
    assert workload["precision"] == ("fp16" if conversion == "fp16" else "int8")


@pytest.mark.parametrize("name", ["resnet50", "mobilenet_v2", "bert"])
def test_built_in_workloads_are_those_networks(name):
    built_in = {"resnet50": "@resnet50", "mobilenet_v2": "@mobilenet-v2", "bert": "@bert-base"}
    ours, theirs = probe("inspect", built_in[name]), probe("inspect", zoo.exported(name)[0])
    assert ours["macs"] == theirs["macs"]
    assert ours["parameters"] == pytest.approx(theirs["parameters"], rel=0.001)


@pytest.mark.parametrize("name", ["resnet18", "convnext_tiny", "minilm"])
@pytest.mark.parametrize("conversion", [None, "int8_static", "int8_dynamic"])
def test_files_that_onnxruntime_optimized(name, conversion, tmp_path):
    path, facts = zoo.converted(name, conversion) if conversion else zoo.exported(name)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.optimized_model_filepath = str(tmp_path / "optimized.onnx")
    onnxruntime.InferenceSession(path, options)
    assert_agrees(options.optimized_model_filepath, facts)
    assert probe("select", zoo.exported(name)[0], options.optimized_model_filepath)["choice"]


def test_a_hub_model_as_downloaded_and_fused(tmp_path):
    files = ["onnx/model.onnx", "onnx/model_quantized.onnx"]
    folder = Path(
        huggingface_hub.snapshot_download("Xenova/all-MiniLM-L6-v2", allow_patterns=files)
    )
    _, facts = zoo.exported("minilm")
    assert assert_agrees(folder, facts)["precision"] == "fp32"
    assert assert_agrees(folder / files[1], facts)["precision"] == "int8"
    assert len(probe("select", *(folder / name for name in files))["ranking"]) == 2
    assert len(probe("select", folder)["ranking"]) == 2

    fused = optimizer.optimize_model(str(folder / files[0]), num_heads=12, hidden_size=384)
    fused.save_model_to_file(str(tmp_path / "fused.onnx"))
    layers = assert_agrees(tmp_path / "fused.onnx", facts)["layers"]
    assert {"Attention", "SkipLayerNormalization"} <= {layer["op"] for layer in layers}
    assert probe("select", folder, tmp_path / "fused.onnx")["choice"]


def test_the_printed_settings_run():
    path, facts = zoo.exported("squeezenet1_1")
    settings = probe("select", path)["choice"]["settings"]
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = settings.pop("intra_op_num_threads")
    session = onnxruntime.InferenceSession(path, options, **settings)
    assert list(session.run(None, zoo.example_for(path))[0].shape) == facts["shape"]


def test_the_current_opsets_operator_tests(tmp_path):
    for case in collect_testcases(None):
        folder = tmp_path / "node" / case.name / "test_data_set_0"
        folder.mkdir(parents=True)
        onnx.save(case.model, folder.parent / "model.onnx")
        for role, values in zip(("input", "output"), case.data_sets[0], strict=True):
            for index, value in enumerate(values):
                if isinstance(value, np.ndarray | np.generic):
                    value = onnx.numpy_helper.from_array(np.asarray(value))
                if isinstance(value, onnx.TensorProto):
                    (folder / f"{role}_{index}.pb").write_bytes(value.SerializeToString())
    environment = {**os.environ, "ONNX_TESTDATA": str(tmp_path)}
    subprocess.run([BUILD / "tests/test_onnx_nodes"], env=environment, check=True)
