"""Exports two models for ExecuTorch on the CPU, and runs them."""

import sys
from pathlib import Path

import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import to_edge_transform_and_lower
from executorch.runtime import Runtime
from tables import print_head, print_row
from timing import race, warm_up

import probe

MODELS = ("resnet18", "mobilenet_v2")


def check(path: Path) -> None:
    program = torch.export.load(path)
    inputs = program.example_inputs[0]
    options = ["--runtime", "executorch", "--api", "native"]
    choice = probe.cold_start(path, *options)[0]["choice"]
    edge = to_edge_transform_and_lower(program, partitioner=[XnnpackPartitioner()])
    lowered = edge.to_executorch().buffer
    method = Runtime.get().load_program(lowered).load_method("forward")
    torch.testing.assert_close(
        method.execute(inputs)[0], program.module()(*inputs), rtol=1e-2, atol=1e-2
    )
    runs = {"fp32": lambda: method.execute(inputs)}
    measured = race(runs, warm_up(runs))["fp32"]
    print_row(path.name.split(".")[0], f"{choice['latency_ms']:.0f}", f"{measured:.0f}")


if __name__ == "__main__":
    print_head("ExecuTorch", "Predicted ms", "Measured ms")
    for name in MODELS:
        check(Path(sys.argv[1]) / f"{name}.fp32.pt2")
