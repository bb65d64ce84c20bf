"""Real architectures with random weights, exported once into a folder and kept there."""

import json
import os
import sys
from pathlib import Path

import numpy as np
import onnx
import torch
import torchvision
import transformers
from onnxruntime import quantization
from onnxruntime.quantization.shape_inference import quant_pre_process
from onnxruntime.transformers import float16
from torch.utils.flop_counter import FlopCounterMode

FOLDER = Path(os.environ.get("MODELS", "build/models"))
TOKENS = 128


class FirstOutput(torch.nn.Module):
    def __init__(self, inner, *names):
        super().__init__()
        self.inner, self.names = inner, names

    def forward(self, x):
        result = self.inner(**dict.fromkeys(self.names, x)) if self.names else self.inner(x)
        return result["out"] if isinstance(result, dict) and "out" in result else result[0]


def vision(name, **options):
    return lambda: (torchvision.models.get_model(name, **options), torch.randn(1, 3, 224, 224))


def segmentation(name):
    def make():
        model, image = vision(name, weights_backbone=None)()
        return FirstOutput(model), image

    return make


def text(family, inputs=("input_ids",), **sizes):
    def make():
        config = transformers.AutoConfig.for_model(family, use_cache=False, **sizes)
        model = transformers.AutoModel.from_config(config, attn_implementation="eager")
        if getattr(model, "pooler", None) is not None:
            model.pooler = None  # its result is dropped, so the exporter drops it too
        return FirstOutput(model, *inputs), torch.randint(5, 1000, (1, TOKENS))

    return make


# The older exporter cannot trace how transformers builds a causal mask.
DYNAMO_ONLY = {"gpt2", "llama"}


def recurrent(cell):
    def make():
        model = cell(80, 256, num_layers=2, bidirectional=True, batch_first=True)
        return FirstOutput(model), torch.randn(1, 100, 80)

    return make


SMALL = {"hidden_size": 384, "num_attention_heads": 12, "intermediate_size": 1536}
ARCHITECTURES = {
    **{
        name: vision(name)
        for name in [
            "resnet18",
            "resnet50",
            "resnext50_32x4d",
            "vgg11",
            "densenet121",
            "convnext_tiny",
            "efficientnet_b0",
            "mobilenet_v2",
            "mobilenet_v3_small",
            "shufflenet_v2_x1_0",
            "squeezenet1_1",
            "regnet_y_400mf",
            "vit_b_32",
            "swin_t",
        ]
    },
    "lraspp": segmentation("lraspp_mobilenet_v3_large"),
    "bert": text("bert"),
    "minilm": text("bert", num_hidden_layers=6, **SMALL),
    "distilbert": text("distilbert", n_layers=2),
    "roberta": text("roberta", num_hidden_layers=2, **SMALL),
    "gpt2": text("gpt2", n_layer=2, vocab_size=2000),
    "llama": text("llama", num_hidden_layers=2, num_key_value_heads=4, **SMALL),
    "t5": text("t5", ("input_ids", "decoder_input_ids"), num_layers=2, vocab_size=2000),
    "lstm": recurrent(torch.nn.LSTM),
    "gru": recurrent(torch.nn.GRU),
}


def count_macs(model, example):
    # The counter cannot see inside fused attention or oneDNN's recurrent layers.
    math_only = torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH)
    counter = FlopCounterMode(display=False)
    with math_only, torch.backends.mkldnn.flags(enabled=False), counter:
        output = model(example)
    return {"macs": counter.get_total_flops() // 2, "shape": list(output.shape)}


def exported(name, exporter="torchscript"):
    """The ONNX file, with a free batch axis, and what PyTorch counts for a batch of one."""
    path = FOLDER / f"{name}.{exporter}.onnx"
    facts = path.with_suffix(".json")
    if not facts.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        torch.manual_seed(0)
        model, example = ARCHITECTURES[name]()
        model.eval()
        with torch.no_grad():  # equal tensors, such as zero biases, would be stored once
            for weight in model.parameters():
                weight.add_(torch.randn_like(weight) * 1e-3)
        if exporter == "dynamo":
            options = {"dynamo": True, "dynamic_shapes": [{0: torch.export.Dim.DYNAMIC}]}
            traced = torch.cat([example, example])
        else:
            options = {"dynamo": False, "opset_version": 17, "dynamic_axes": {"x": {0: "batch"}}}
            traced = example
        torch.onnx.export(model, (traced,), path, input_names=["x"], **options)
        facts.write_text(json.dumps(count_macs(model, example)))
    return path, json.loads(facts.read_text())


def example_for(path):
    graph = onnx.load(path, load_external_data=False).graph
    tensor = graph.input[0].type.tensor_type
    shape = [dim.dim_value or 1 for dim in tensor.shape.dim]
    generator = np.random.default_rng(0)
    if tensor.elem_type == onnx.TensorProto.INT64:
        return {"x": generator.integers(5, 1000, shape)}
    return {"x": generator.standard_normal(shape, dtype=np.float32)}


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, path):
        self.examples = iter([example_for(path)])

    def get_next(self):
        return next(self.examples, None)


def to_fp16(source, target):
    onnx.save(float16.convert_float_to_float16(onnx.load(source), keep_io_types=True), target)


def to_static(layout):
    def convert(source, target):
        quant_pre_process(source, target, skip_symbolic_shape=True)
        quantization.quantize_static(
            target,
            target,
            Calibration(source),
            quant_format=layout,
            activation_type=quantization.QuantType.QUInt8,
        )

    return convert


CONVERSIONS = {
    "fp16": to_fp16,
    "int8_static": to_static(quantization.QuantFormat.QDQ),
    "qoperator": to_static(quantization.QuantFormat.QOperator),
    "int8_dynamic": quantization.quantize_dynamic,
}


def converted(name, conversion):
    source, facts = exported(name)
    path = FOLDER / f"{name}.{conversion}.onnx"
    if not path.exists():
        partial = path.with_suffix(".partial.onnx")
        CONVERSIONS[conversion](source, partial)
        partial.rename(path)
    return path, facts


if __name__ == "__main__":
    for architecture in sys.argv[1:]:
        exported(architecture)
