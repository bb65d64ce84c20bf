"""What people do with PyTorch besides one call: a step of training, and generating text."""

import json
from typing import Any

import torch
import transformers
from models import Generator
from timing import Run

import probe

TYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}
GENERATED = 16


def training(network: Any, example: Any, precision: str) -> Run:
    optimizer = torch.optim.Adam(network.train().parameters(), lr=1e-6)
    device = next(network.parameters()).device

    def run() -> object:
        optimizer.zero_grad()
        with torch.autocast(device.type, TYPES[precision], enabled=precision != "fp32"):
            loss = network(example.to(device)).float().square().mean()
        loss.backward()
        optimizer.step()
        return loss.item()

    return run


def build_generator(model: Generator, precision: str) -> Any:
    config = transformers.AutoConfig.for_model(model.family, dtype=TYPES[precision], **model.sizes)
    network = transformers.AutoModelForCausalLM.from_config(config).eval()
    network.config.architectures = [type(network).__name__]
    return network


def generation(network: Any, batch: int, length: int) -> Run:
    prompt = torch.randint(5, 1000, (batch, length))
    # The prompt's own pass gives the first token.
    lengths = {"min_new_tokens": GENERATED + 1, "max_new_tokens": GENERATED + 1}
    return lambda: network.generate(prompt.to(network.device), pad_token_id=0, **lengths).cpu()


def generation_case(model: Generator, network: Any, batch: int, length: int) -> probe.Json:
    """All of a recorded case but its runs."""
    sizes = {"prompt": length, "generate": GENERATED, "context": length + GENERATED}
    return {
        "source": f"{model.name}.config.json",
        "config": json.loads(network.config.to_json_string(use_diff=False)),
        "options": {"batch": batch, **sizes},
    }
