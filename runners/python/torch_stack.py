"""Builds a request's graph from PyTorch's modules."""

from __future__ import annotations

from itertools import chain
from typing import Any

import torch
from runner import Json
from torch import nn

WITH_TWO_INPUTS = {"Add": torch.add, "Mul": torch.mul, "MatMul": torch.matmul}


def module_for(step: Json, before: list[int]) -> Any:
    size, shape = step["size"], step["shape"]
    window = (size, step["stride"], size // 2)
    if step["op"] == "Conv":
        return nn.Conv2d(before[1], shape[1], *window, groups=step["groups"])
    if step["op"] == "MatMul":
        return nn.Linear(before[-1], shape[-1])
    if step["op"].endswith("Pool"):
        return (nn.MaxPool2d if step["op"] == "MaxPool" else nn.AvgPool2d)(*window)
    return {"Sigmoid": nn.Sigmoid(), "HardSwish": nn.Hardswish(), "Softmax": nn.Softmax(-1)}[
        step["op"]
    ]


def modules_for(steps: list[Json], shape: list[int]) -> list[list[Any]]:
    shapes = [shape, *(step["shape"] for step in steps[:-1])]
    return [
        ([] if step["other"] else [module_for(step, before)]) + [nn.ReLU()] * step["relu"]
        for step, before in zip(steps, shapes, strict=True)
    ]


class Branched(nn.Module):  # type: ignore[misc]
    """One repeat of steps of which some have two inputs."""

    def __init__(self, steps: list[Json], modules: list[list[Any]]) -> None:
        super().__init__()
        self.steps, self.rest = steps, modules
        self.owned = nn.ModuleList(chain(*modules))

    def forward(self, x: Any) -> Any:
        results = [x]
        for step, modules in zip(self.steps, self.rest, strict=True):
            if step["other"]:
                other = results[-step["other"]]
                x = WITH_TWO_INPUTS[step["op"]](x, other.mT if step["transposes_other"] else other)
            for module in modules:
                x = module(x)
            results.append(x)
        return x


def build(request: Json) -> Any:
    """A plain chain has no code of ours between its modules, which would count as launch time."""
    steps, shape = request["graph"]["steps"], request["inputs"][0]["shape"]
    units = [modules_for(steps, shape) for _ in range(request["graph"]["repeats"])]
    if any(step["other"] for step in steps):
        return nn.Sequential(*(Branched(steps, unit) for unit in units)).eval()
    return nn.Sequential(*chain(*chain(*units))).eval()
