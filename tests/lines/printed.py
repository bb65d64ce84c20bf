"""Asks accel-probe for its lines, and runs them as they are printed."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np

HERE = Path(__file__).resolve().parent
COMMAND = Path(os.environ["BUILD"]) / "bin/accel-probe"
CONDA = Path(os.environ["LINES_CONDA"])
EVERY_PRECISION = ("--precision", "fp32,fp16,bf16,int8")


def output_of(*arguments):
    done = subprocess.run([COMMAND, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[:500] + done.stderr
    return done.stdout


def inspect(path):
    """We can read it, and know all of its operators."""
    workload = json.loads(output_of("inspect", path, "--json"))
    assert "unknown" not in [layer["kind"] for layer in workload["layers"]]
    return workload


def candidates(model, *options):
    profile = HERE / "machine.json"
    answer = output_of("select", "--profile", profile, "--json", *options, "--", model)
    return json.loads(answer)["ranking"]


def conversion_of(one):
    code = one["conversion"] and one["conversion"]["code"]
    return None if code == "export" else code


def candidate(model, runtime, api, form, *options):
    """`form` is a precision, or int8_static or int8_dynamic."""
    precision = form.partition("_")[0]
    wanted = ("--runtime", runtime, "--api", api, "--precision", precision)
    found = candidates(model, *wanted, *options)
    return next(one for one in found if form in (one["precision"], conversion_of(one)))


def exported(model, runtime, form="fp32"):
    """The CPU's candidate, with the way from a file of another runtime's."""
    precision = form.partition("_")[0]
    found = candidates(model, "--runtime", "all", "--api", "native", "--precision", precision)
    return next(
        one
        for one in found
        if one["runtime"] == runtime and form in (one["precision"], conversion_of(one))
    )


def code_of(one):
    return "\n".join(filter(None, [one["recipe"], one["snippet"]]))


def run(code, **names):
    exec(code, names)
    return names


def assert_close(actual, expected, form):
    error = np.abs(np.asarray(actual, np.float32) - expected).max() / np.abs(expected).max()
    assert error < {"fp32": 1e-4, "fp16": 0.01}.get(form, 0.1)


def interpret(interpreter, x):
    """A file in static int8 takes and gives quantized values."""
    interpreter.allocate_tensors()
    (port,), (result,) = interpreter.get_input_details(), interpreter.get_output_details()
    scale, zero = port["quantization"]
    values = np.round(x / scale + zero).clip(-128, 127) if scale else x
    interpreter.set_tensor(port["index"], values.astype(port["dtype"]))
    interpreter.invoke()
    scale, zero = result["quantization"]
    y = interpreter.get_tensor(result["index"]).astype(np.float32)
    return (y - zero) * scale if scale else y
