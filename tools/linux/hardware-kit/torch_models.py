"""Times a CNN, a transformer and token generation in plain PyTorch, with random weights.

Usage: torch_models.py API INDEX SECONDS short|full
       torch_models.py export FOLDER short|full

It prints one JSON object a line. PyTorch's defaults stay as they are, since they are what users
run. The models have the layers of @resnet50, of @bert-base and of the config that is printed.
"""

from __future__ import annotations

import json
import os
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

STARTED = time.monotonic()


def emit(**fields: object) -> None:
    print(json.dumps(fields), flush=True)


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".splitlines()[0]


try:
    import torch
    from torch import nn
    from torch.nn import functional
except Exception as error:  # A broken install raises more than ImportError.
    emit(missing=describe(error))
    sys.exit()

TYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}
SEQUENCE = 128
GENERATED = 16
SECONDS_A_CASE = 0.5
# These are the sizes of TinyLlama, and of a model that any CPU runs in moments.
LLAMA = {"hidden_size": 2048, "intermediate_size": 5632, "num_hidden_layers": 22}
SMALL_LLAMA = {"hidden_size": 512, "intermediate_size": 1536, "num_hidden_layers": 4}
HEAD_SIZE = 64


class Bottleneck(nn.Module):  # type: ignore[misc]
    """Its batch norms are folded into the convolutions, as in @resnet50."""

    def __init__(self, channels: int, width: int, stride: int) -> None:
        super().__init__()
        self.path = nn.Sequential(
            nn.Conv2d(channels, width, 1),
            nn.ReLU(inplace=True),
            nn.Conv2d(width, width, 3, stride, 1),
            nn.ReLU(inplace=True),
            nn.Conv2d(width, 4 * width, 1),
        )
        keeps_shape = channels == 4 * width
        self.shortcut = nn.Identity() if keeps_shape else nn.Conv2d(channels, 4 * width, 1, stride)

    def forward(self, x: Any) -> Any:
        return functional.relu(self.path(x) + self.shortcut(x), inplace=True)


def resnet50() -> Any:
    layers = [nn.Conv2d(3, 64, 7, 2, 3), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1)]
    channels = 64
    for stage, blocks in enumerate((3, 4, 6, 3)):
        for block in range(blocks):
            layers.append(Bottleneck(channels, 64 << stage, 2 if stage and not block else 1))
            channels = 256 << stage
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, 1000))


def split_heads(x: Any) -> Any:
    return x.unflatten(-1, (-1, HEAD_SIZE)).transpose(1, 2)


def join_heads(x: Any) -> Any:
    return x.transpose(1, 2).flatten(2)


class EncoderBlock(nn.Module):  # type: ignore[misc]
    def __init__(self, hidden: int) -> None:
        super().__init__()
        self.parts = nn.ModuleList(nn.Linear(hidden, hidden) for _ in range(3))
        self.output = nn.Linear(hidden, hidden)
        self.feed_forward = nn.Sequential(
            nn.Linear(hidden, 4 * hidden), nn.GELU(), nn.Linear(4 * hidden, hidden)
        )
        self.norms = nn.ModuleList(nn.LayerNorm(hidden) for _ in range(2))

    def forward(self, x: Any) -> Any:
        query, key, value = (split_heads(part(x)) for part in self.parts)
        mixed = functional.scaled_dot_product_attention(query, key, value)
        x = self.norms[0](x + self.output(join_heads(mixed)))
        return self.norms[1](x + self.feed_forward(x))


def bert_base() -> Any:
    blocks = (EncoderBlock(768) for _ in range(12))
    return nn.Sequential(nn.Embedding(30522 + 512 + 2, 768), nn.LayerNorm(768), *blocks)


class RootMeanSquareNorm(nn.Module):  # type: ignore[misc]
    """Written out and in fp32, as language models in eager PyTorch commonly have it."""

    def __init__(self, hidden: int) -> None:
        super().__init__()
        self.scale = nn.Parameter(torch.ones(hidden))

    def forward(self, x: Any) -> Any:
        wide = x.float()
        return (wide * (wide.square().mean(-1, keepdim=True) + 1e-5).rsqrt()).to(x) * self.scale


def rotate(x: Any, cosines: Any, sines: Any) -> Any:
    first, second = x.chunk(2, -1)
    return x * cosines + torch.cat((-second, first), -1) * sines


class DecoderBlock(nn.Module):  # type: ignore[misc]
    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        hidden, inner = config["hidden_size"], config["intermediate_size"]
        shared = config["num_key_value_heads"] * HEAD_SIZE
        self.group = hidden // shared
        self.query, self.output = (nn.Linear(hidden, hidden, bias=False) for _ in range(2))
        self.key, self.value = (nn.Linear(hidden, shared, bias=False) for _ in range(2))
        self.gate, self.up = (nn.Linear(hidden, inner, bias=False) for _ in range(2))
        self.down = nn.Linear(inner, hidden, bias=False)
        self.norms = nn.ModuleList(RootMeanSquareNorm(hidden) for _ in range(2))

    def forward(self, x: Any, angles: tuple[Any, Any], cache: list[Any]) -> Any:
        y = self.norms[0](x)
        query = rotate(split_heads(self.query(y)), *angles)
        fresh = [rotate(split_heads(self.key(y)), *angles), split_heads(self.value(y))]
        is_prompt = not cache
        cache[:] = fresh if is_prompt else [torch.cat((cache[i], fresh[i]), 2) for i in range(2)]
        key, value = (
            part.unsqueeze(2).expand(-1, -1, self.group, -1, -1).flatten(1, 2) for part in cache
        )
        mixed = functional.scaled_dot_product_attention(query, key, value, is_causal=is_prompt)
        x = x + self.output(join_heads(mixed))
        y = self.norms[1](x)
        return x + self.down(functional.silu(self.gate(y)) * self.up(y))


class Llama(nn.Module):  # type: ignore[misc]
    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        self.embedding = nn.Embedding(config["vocab_size"], config["hidden_size"])
        self.blocks = nn.ModuleList(
            DecoderBlock(config) for _ in range(config["num_hidden_layers"])
        )
        self.norm = RootMeanSquareNorm(config["hidden_size"])
        self.head = nn.Linear(config["hidden_size"], config["vocab_size"], bias=False)
        frequencies = 10000.0 ** (-torch.arange(0, HEAD_SIZE, 2) / HEAD_SIZE)
        angles = torch.outer(torch.arange(SEQUENCE + GENERATED), frequencies).repeat(1, 2)
        self.register_buffer("cosines", angles.cos())
        self.register_buffer("sines", angles.sin())

    def next_tokens(self, tokens: Any, position: int, caches: list[list[Any]]) -> Any:
        span = slice(position, position + tokens.shape[1])
        x, angles = self.embedding(tokens), (self.cosines[span], self.sines[span])
        for index, block in enumerate(self.blocks):
            x = block(x, angles, caches[index])
        tokens = self.head(self.norm(x[:, -1:])).argmax(-1)
        tokens.tolist()  # An application waits for each token, to see whether the text has ended.
        return tokens

    def forward(self, prompt: Any) -> float:
        """Returns the seconds that were spent after the prompt."""
        caches: list[list[Any]] = [[] for _ in self.blocks]
        tokens = self.next_tokens(prompt, 0, caches)
        start = time.perf_counter()
        for position in range(SEQUENCE, SEQUENCE + GENERATED):
            tokens = self.next_tokens(tokens, position, caches)
        return time.perf_counter() - start


@dataclass(frozen=True)
class Model:
    name: str
    build: Callable[[], Any]
    batches: tuple[int, ...]
    takes_images: bool = False
    config: dict[str, Any] | None = None

    def options(self, precision: str) -> list[str]:
        """With these, select predicts the same work."""
        if not self.config:
            return ["--precision", precision]
        lengths = ["--prompt", SEQUENCE, "--generate", GENERATED, "--context", SEQUENCE + GENERATED]
        return ["--precision", precision, "--weights", precision, *map(str, lengths)]


def llama(sizes: dict[str, int], batches: tuple[int, ...]) -> Model:
    config = {
        "architectures": ["LlamaForCausalLM"],
        "model_type": "llama",
        "dtype": "float16",
        "vocab_size": 32000,
        "max_position_embeddings": 2048,
        "num_attention_heads": sizes["hidden_size"] // HEAD_SIZE,
        "num_key_value_heads": 4,
        "tie_word_embeddings": False,
        **sizes,
    }
    return Model("llama", lambda: Llama(config), batches, config=config)


def time_case(model: Model, module: Any, batch: int, device: Any, end: float) -> dict[str, float]:
    if model.takes_images:
        example = torch.randn(batch, 3, 224, 224, device=device).to(next(module.parameters()))
    else:
        example = torch.randint(30000, (batch, SEQUENCE), device=device)

    def run() -> tuple[float, Any]:
        start = time.perf_counter()
        result = module(example)
        if device.type == "cuda":
            torch.cuda.synchronize(device)
        return time.perf_counter() - start, result if model.config else None

    run()  # Libraries load and choose their kernels in the first run.
    enough = time.monotonic() + SECONDS_A_CASE
    runs = [run()]
    while time.monotonic() < end and (len(runs) < 3 or time.monotonic() < enough):
        runs.append(run())
    figures = {"latency_ms": statistics.median(run[0] for run in runs) * 1000, "runs": len(runs)}
    if model.config:
        generating = statistics.median(run[1] for run in runs)
        figures["generate_tokens_per_s"] = batch * GENERATED / generating
    return figures


def time_batches(model: Model, precision: str, device: Any, end: float, deadline: float) -> None:
    """The smallest batch may run past `end`, this one's share of the time, until the deadline."""
    module, seconds_an_item = None, 0.0
    for batch in model.batches:
        case = {"model": model.name, "precision": precision, "batch": batch}
        # On a GPU, a larger batch takes far less than its multiple of a smaller one's time.
        feared = 2 * batch * seconds_an_item / (8 if device.type == "cuda" else 1)
        if time.monotonic() + feared > (deadline if module is None else end):
            emit(**case, skip="no time was left")
            continue
        try:
            if module is None:
                with device:
                    module = model.build().to(TYPES[precision]).eval()
            with torch.inference_mode():
                figures = time_case(model, module, batch, device, end)
        except Exception as error:
            is_too_large = "out of memory" in str(error).lower()
            emit(**case, **{"skip" if is_too_large else "failure": describe(error)})
            continue
        seconds_an_item = figures["latency_ms"] / 1000 / batch
        parameters = sum(weight.numel() for weight in module.parameters())
        options = model.options(precision)
        emit(**case, **figures, parameters=parameters, config=model.config, options=options)


def choose_device(api: str, index: str) -> Any:
    own_api = "rocm" if torch.version.hip else "cuda"
    if api != own_api or not torch.cuda.is_available():
        return torch.device("cpu")
    torch.cuda.set_device(int(index))
    return torch.device("cuda", int(index))


def main(api: str, index: str, seconds: str, length: str) -> None:
    deadline = STARTED + float(seconds)
    device = choose_device(api, index)
    on_gpu = device.type == "cuda"
    emit(torch=torch.__version__, device=str(device), threads=torch.get_num_threads())
    is_large = on_gpu and length == "full"
    batches = (1, 16, 256) if is_large else (1, 4) if length == "full" else (1, 2)
    models = [
        Model("@resnet50", resnet50, batches, takes_images=True),
        Model("@bert-base", bert_base, batches),
        llama(LLAMA, (1, 8, 32)) if is_large else llama(SMALL_LLAMA, batches),
    ]
    precisions = ["fp16", "fp32"] if on_gpu else ["fp32"]
    if not on_gpu or torch.cuda.get_device_capability(device)[0] >= 8:
        precisions.append("bf16")
    # Every model runs in one precision before any runs in the next, in case the time runs out.
    jobs = [(model, precision) for precision in precisions for model in models]
    for done, (model, precision) in enumerate(jobs):
        share = (deadline - time.monotonic()) * min(2.5 / (len(jobs) - done), 1)
        time_batches(model, precision, device, time.monotonic() + share, deadline)
        if on_gpu:
            torch.cuda.empty_cache()


def export(folder: str, length: str) -> None:
    """Writes a CNN for each runtime's race."""
    module = (resnet50() if length == "full" else Bottleneck(3, 16, 1)).eval()
    example = (torch.randn(8 if length == "full" else 1, 3, 224, 224),)
    torch.export.save(torch.export.export(module, example), f"{folder}/model.pt2")
    emit(runtime="pytorch", path="model.pt2")
    try:
        torch.onnx.export(module, example, f"{folder}/model.onnx", dynamo=False)
        emit(runtime="onnxruntime", path="model.onnx")
    except Exception as error:
        emit(runtime="onnxruntime", skip=describe(error))


if __name__ == "__main__":
    if sys.argv[1] == "export":
        export(*sys.argv[2:])
    else:
        main(*sys.argv[1:])
    os._exit(0)  # Drivers can hang in their exit handlers.
