"""Builds a function from a .pt2 archive, out of PyTorch's operators alone.

torch.export.load unpickles parts of the archive and evaluates others, so it can run any code that
the file's author likes. It also takes seconds to import.
"""

from __future__ import annotations

import json
import math
import operator
import zipfile
from collections.abc import Callable
from typing import Any

import torch
from runner import Json, Missing

# These follow the numbers in torch/_export/serde/schema.py.
TYPE_NAMES = "- uint8 int8 int16 int32 int64 half float double chalf cfloat cdouble bool bfloat16"
TYPES = {number: getattr(torch, name, None) for number, name in enumerate(TYPE_NAMES.split())}
MEMORY_FORMATS = {
    1: torch.contiguous_format,
    2: torch.channels_last,
    3: torch.channels_last_3d,
    4: torch.preserve_format,
}
PLAIN_ARGUMENTS = {"int": int, "float": float, "bool": bool, "string": str}

ARITHMETIC = "eq ne le ge lt gt neg pos mul add sub floordiv truediv mod pow and_ or_ lshift rshift"
ON_SIZES = "sym_not sym_int sym_float sym_ite sym_max sym_min"
NAMESPACES = ("aten", "prims", "quantized_decomposed", "torchvision")
WITH_SIDE_EFFECTS = ("from_file", "save", "_print", "warn")
# It would refuse another device or precision than the export's.
SKIPPED = "torch.ops.aten._assert_tensor_metadata.default"


def with_grad_mode(enabled: bool, body: Callable[..., Any], *arguments: Any) -> Any:
    with torch.set_grad_enabled(enabled and torch.is_grad_enabled()):
        return body(*arguments)


def with_autocast(
    device: str, dtype: Any, enabled: bool, _caches: Any, body: Callable[..., Any], *arguments: Any
) -> Any:
    with torch.autocast(device, dtype, enabled):
        return body(*arguments)


def cond(holds: Any, one: Callable[..., Any], other: Callable[..., Any], operands: Any) -> Any:
    return (one if holds else other)(*operands)


def while_loop(test: Callable[..., Any], body: Callable[..., Any], carried: Any, more: Any) -> Any:
    while test(*carried, *more)[0]:
        carried = body(*carried, *more)
    return carried


HIGHER_ORDER = "torch.ops.higher_order."
FUNCTIONS: dict[str, Any] = {
    **{f"_operator.{name}": getattr(operator, name) for name in ARITHMETIC.split()},
    **{f"torch.{name}": getattr(torch, name) for name in ON_SIZES.split()},
    "math.trunc": math.trunc,
    HIGHER_ORDER + "wrap_with_set_grad_enabled": with_grad_mode,
    HIGHER_ORDER + "wrap_with_autocast": with_autocast,
    HIGHER_ORDER + "cond": cond,
    HIGHER_ORDER + "while_loop": while_loop,
}


def refuse(what: str) -> Missing:
    return Missing(f"the file has {what}, which only a command of your own can race")


def function_for(target: str) -> Any:
    if target in FUNCTIONS:
        return FUNCTIONS[target]
    *start, namespace, name, overload = ["", "", *target.split(".")]
    if start[2:] != ["torch", "ops"] or namespace not in NAMESPACES or name in WITH_SIDE_EFFECTS:
        raise refuse(target)
    if namespace == "torchvision":
        __import__("torchvision")
    elif namespace == "quantized_decomposed":
        __import__("torch.ao.quantization.fx._decomposed")
    function = getattr(getattr(getattr(torch.ops, namespace), name, None), overload, None)
    if not isinstance(function, torch._ops.OpOverload):
        raise refuse(target)
    return function


class GraphBuilder:
    """No name from the file reaches the generated code, other than checked keywords."""

    def __init__(self, device: Any, types: dict[Any, Any]) -> None:
        self.device, self.types = device, types
        self.root, self.graph = torch.nn.Module(), torch.fx.Graph()
        self.values: dict[str, Any] = {}

    def argument(self, tagged: Json) -> Any:
        ((tag, value),) = tagged.items()
        kind = tag.removeprefix("as_")
        if kind in ("tensor", "name"):
            return self.values[value["name"] if kind == "tensor" else value]
        if kind in PLAIN_ARGUMENTS:
            return PLAIN_ARGUMENTS[kind](value)
        if kind.startswith(("sym_", "optional_")):
            return list(map(self.argument, value)) if kind.endswith("s") else self.argument(value)
        if kind.endswith("s"):
            return [self.argument({kind[:-1]: each}) for each in value]
        if kind == "scalar_type" and TYPES.get(value):
            return self.types.get(TYPES[value], TYPES[value])
        if kind == "memory_format":
            return MEMORY_FORMATS[value]
        if kind == "graph":
            name = f"graph{len(self.root._modules)}"
            self.root.add_module(name, GraphBuilder(self.device, self.types).build(value["graph"]))
            return self.graph.get_attr(name)
        constants = {"none": None, "device": self.device, "layout": torch.strided}
        if kind not in constants:
            raise refuse(f"an argument of the kind {kind}")
        return constants[kind]

    def bind(self, tagged: Json, node: Any) -> None:
        ((tag, value),) = tagged.items()
        if tag == "as_tensors":
            self.bind_each([{"as_tensor": each} for each in value], node)
        elif tag == "as_tensor" or tag.startswith("as_sym_"):
            self.values[value.get("name") or value.get("as_name")] = node

    def bind_each(self, outputs: list[Json], node: Any) -> None:
        for position, output in enumerate(outputs):
            self.bind(output, self.graph.call_function(operator.getitem, (node, position)))

    def add(self, node: Json) -> None:
        positional, keywords = [], {}
        for each in node["inputs"]:
            if each.get("kind") != 2:
                positional.append(self.argument(each["arg"]))
            elif each["name"].isidentifier():
                keywords[each["name"]] = self.argument(each["arg"])
            else:
                raise refuse(f"the keyword {each['name']!r}")
        call = self.graph.call_function(function_for(node["target"]), tuple(positional), keywords)
        if len(node["outputs"]) == 1 and not node["target"].startswith(HIGHER_ORDER):
            self.bind(node["outputs"][0], call)
        else:
            self.bind_each(node["outputs"], call)

    def build(self, graph: Json) -> Any:
        """The result takes all of the graph's inputs, and returns a list."""
        for position, each in enumerate(graph["inputs"]):
            self.bind(each, self.graph.placeholder(f"input{position}"))
        for node in graph["nodes"]:
            if node["target"] != SKIPPED:
                self.add(node)
        self.graph.output([self.argument(each) for each in graph["outputs"]])
        return torch.fx.GraphModule(self.root, self.graph)


class Program:
    def __init__(self, path: str) -> None:
        self.archive = zipfile.ZipFile(path)
        self.top = self.archive.namelist()[0].partition("/")[0]
        try:
            module = self.read_json("models/model.json")["graph_module"]
            self.stored = {
                name: (f"data/{kind}/{entry['path_name']}", entry)
                for kind in ("weights", "constants")
                for name, entry in self.read_json(f"data/{kind}/model_{kind}_config.json")[
                    "config"
                ].items()
            }
        except KeyError:
            raise refuse("pickled weights, as before PyTorch 2.9") from None
        self.graph, self.signature = module["graph"], module["signature"]

    def read_json(self, name: str) -> Any:
        return json.loads(self.archive.read(f"{self.top}/{name}"))

    def tensor(self, name: str) -> Any:
        path, entry = self.stored[name]
        meta = entry["tensor_meta"]
        if entry["use_pickle"] or not TYPES.get(meta["dtype"]):
            raise refuse(f"{name} as a pickle or in an unusual type")
        sizes, strides = ([each["as_int"] for each in meta[key]] for key in ("sizes", "strides"))
        data = bytearray(self.archive.read(f"{self.top}/{path}"))
        if not data and 0 not in sizes:
            raise refuse(f"no values for {name}")
        if not data:
            return torch.empty(sizes, dtype=TYPES[meta["dtype"]])
        flat = torch.frombuffer(data, dtype=TYPES[meta["dtype"]]).clone()  # This aligns it.
        return flat.as_strided(sizes, strides, meta["storage_offset"]["as_int"])

    def arguments(self) -> list[Any]:
        """Returns the graph's weights and constants in order, with None for each user's tensor."""

        def argument(spec: Json, tagged: Json) -> Any:
            ((role, facts),) = spec.items()
            if role not in ("parameter", "buffer", "tensor_constant"):
                if "as_sym_int" in tagged or "as_custom_obj" in tagged:
                    raise refuse("an input that is no tensor")
                return None if "as_tensor" in tagged else 0  # A constant is already in the graph.
            tensor = self.tensor(facts[f"{role}_name"])
            is_trained = role == "parameter" and tensor.is_floating_point()
            return torch.nn.Parameter(tensor) if is_trained else tensor

        return list(map(argument, self.signature["input_specs"], self.graph["inputs"]))

    def function(self, device: Any, types: dict[Any, Any]) -> Callable[..., list[Any]]:
        """`types` replaces the dtypes that the graph names. Changed buffers are not returned."""
        pairs = zip(self.graph["outputs"], self.signature["output_specs"], strict=True)
        graph = self.graph | {"outputs": [each for each, spec in pairs if "user_output" in spec]}
        return GraphBuilder(device, types).build(graph).forward  # type: ignore[no-any-return]
