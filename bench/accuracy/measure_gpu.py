"""Times the models in eager PyTorch on the first GPU, beside a fresh profile.

measure_gpu.py FILE writes the profile and then one case a line, so that a killed run keeps what it
had. A case includes moving its input to the GPU and its result back, as our predictions do."""

import copy
import json
import sys
from collections.abc import Iterator
from typing import Any

import torch
import transformers
from models import GENERATORS, MODELS, Generator, Model
from timing import Run, race, warm_up

import probe

GPU = torch.device("cuda")
TYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}
BATCH_FACTORS = (1, 8, 64)
TRAINING_BATCH = 64
PROMPT, GENERATED = 256, 16
ROUNDS = 2  # a GPU drifts less than a CPU


def timed(runs: dict[str, Run]) -> dict[str, float]:
    warm_up(runs)  # the libraries load and choose their kernels
    return race(runs, warm_up(runs), ROUNDS)


def inference(network: Any, example: Any) -> Run:
    weight = next(network.parameters())

    @torch.inference_mode()  # type: ignore[untyped-decorator]
    def run() -> object:
        moved = example.to(weight.device)
        return network(moved.to(weight.dtype) if moved.is_floating_point() else moved).cpu()

    return run  # type: ignore[no-any-return]


def training(network: Any, example: Any, precision: str) -> Run:
    optimizer = torch.optim.Adam(network.train().parameters(), lr=1e-6)

    def run() -> object:
        optimizer.zero_grad()
        with torch.autocast(GPU.type, TYPES[precision], enabled=precision != "fp32"):
            loss = network(example.to(GPU)).float().square().mean()
        loss.backward()
        optimizer.step()
        return loss.item()

    return run


def network_cases(model: Model) -> Iterator[probe.Json]:
    with GPU:
        network, example = model.build()
    example = example.cpu()
    networks = {name: copy.deepcopy(network).to(dtype) for name, dtype in TYPES.items()}
    for factor in BATCH_FACTORS:
        batch = torch.cat([example] * factor)
        ms = timed({name: inference(each, batch) for name, each in networks.items()})
        if factor == 1:
            ms |= timed({"cpu": inference(model.build()[0], batch)})
        yield {"options": ["--batch", len(batch)], "ms": ms}
    del networks
    if model.name in ("resnet50", "resnet34", "mobilenet_v2", "vit_b_32", "distilbert", "deit"):
        batch = torch.cat([example[:1]] * TRAINING_BATCH)
        ms, peaks = {}, {}
        for precision in ("fp32", "bf16"):
            torch.cuda.reset_peak_memory_stats()
            ms |= timed({precision: training(network, batch, precision)})
            peaks[precision] = torch.cuda.max_memory_allocated()
        yield {"options": ["--batch", len(batch), "--train"], "ms": ms, "peak_bytes": peaks}


def generation(network: Any, batch: int) -> Run:
    prompt = torch.randint(5, 1000, (batch, PROMPT))
    # The prompt's own pass gives the first token.
    lengths = {"min_new_tokens": GENERATED + 1, "max_new_tokens": GENERATED + 1}
    return lambda: network.generate(prompt.to(GPU), pad_token_id=0, **lengths).cpu()


def generator_cases(model: Generator) -> Iterator[probe.Json]:
    config = transformers.AutoConfig.for_model(model.family, dtype="bfloat16", **model.sizes)
    with GPU:
        network = transformers.AutoModelForCausalLM.from_config(config).eval()
    config.architectures = [type(network).__name__]
    lengths = ["--prompt", PROMPT, "--generate", GENERATED, "--context", PROMPT + GENERATED]
    for batch in (1, 32):
        yield {
            "options": ["--batch", batch, *lengths],
            "ms": timed({"bf16": generation(network, batch)}),
            "config": json.loads(config.to_json_string(use_diff=False)),
        }


def main(path: str) -> None:
    transformers.logging.set_verbosity_error()
    with open(path, "w", buffering=1) as file:
        profile = probe.ask("bench", "--api", "native,cuda,rocm")
        versions = {"torch": torch.__version__, "transformers": transformers.__version__}
        print(json.dumps({"profile": profile, **versions}), file=file)
        models: list[Model | Generator] = [*GENERATORS, *MODELS]
        for model in models:
            cases = network_cases(model) if isinstance(model, Model) else generator_cases(model)
            try:
                for case in cases:
                    line = {"model": model.name, "held_out": model.held_out, **case}
                    print(json.dumps(line), file=file)
            except Exception as error:
                print(f"Skipped: {model.name}: {error!r:.200}")


if __name__ == "__main__":
    main(sys.argv[1])
