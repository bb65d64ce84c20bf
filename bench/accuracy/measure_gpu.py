"""Times the models in eager PyTorch on the first GPU, beside a fresh profile.

measure_gpu.py FILE writes the profile and then one case a line, so that a killed run keeps what it
had. A case includes moving its input to the GPU and its result back, as our predictions do."""

import copy
import datetime
import json
import sys
from collections.abc import Iterator
from typing import Any

import torch
import transformers
from models import GENERATORS, MODELS, Generator, Model
from programs import TYPES, build_generator, generation, generation_case, training
from timing import Run, race, warm_up

import probe

GPU = torch.device("cuda")
BATCH_FACTORS = (1, 8, 64)
TRAINING_BATCH = 64
PROMPT = 256
ROUNDS = 2  # a GPU drifts less than a CPU


def timed(runs: dict[str, Run]) -> list[probe.Json]:
    warm_up(runs)  # the libraries load and choose their kernels
    return [{"variant": k, "ms": ms} for k, ms in race(runs, warm_up(runs), ROUNDS).items()]


def inference(network: Any, example: Any) -> Run:
    weight = next(network.parameters())

    @torch.inference_mode()  # type: ignore[untyped-decorator]
    def run() -> object:
        moved = example.to(weight.device)
        return network(moved.to(weight.dtype) if moved.is_floating_point() else moved).cpu()

    return run  # type: ignore[no-any-return]


def network_cases(model: Model) -> Iterator[probe.Json]:
    with GPU:
        network, example = model.build()
    example = example.cpu()
    networks = {name: copy.deepcopy(network).to(dtype) for name, dtype in TYPES.items()}
    for factor in BATCH_FACTORS:
        batch = torch.cat([example] * factor)
        runs = timed({name: inference(each, batch) for name, each in networks.items()})
        if factor == 1:
            (on_cpu,) = timed({"fp32": inference(model.build()[0], batch)})
            runs.append(on_cpu | {"api": "native", "threads": torch.get_num_threads()})
        yield {"options": {"batch": len(batch)}, "runs": runs}
    del networks
    if model.name in ("resnet50", "resnet34", "mobilenet_v2", "vit_b_32", "distilbert", "deit"):
        batch = torch.cat([example[:1]] * TRAINING_BATCH)
        runs = []
        for precision in ("fp32", "bf16"):
            torch.cuda.reset_peak_memory_stats()
            (step,) = timed({precision: training(network, batch, precision)})
            runs.append(step | {"peak_bytes": torch.cuda.max_memory_allocated()})
        yield {"options": {"batch": len(batch), "train": True}, "runs": runs}


def generator_cases(model: Generator) -> Iterator[probe.Json]:
    with GPU:
        network = build_generator(model, "bf16")
    for batch in (1, 32):
        runs = timed({"bf16": generation(network, batch, PROMPT)})
        yield generation_case(model, network, batch, PROMPT) | {"runs": runs}


def main(path: str) -> None:
    transformers.logging.set_verbosity_error()
    with open(path, "w", buffering=1) as file:
        profile = probe.ask("bench", "--api", "native,cuda,rocm")
        versions = {"torch": torch.__version__, "transformers": transformers.__version__}
        head = {"machine": torch.cuda.get_device_name(), "date": str(datetime.date.today())}
        head |= {"runtime": "pytorch", "api": "rocm" if torch.version.hip else "cuda"}
        print(json.dumps({**head, "versions": versions, "profile": profile}), file=file)
        models: list[Model | Generator] = [*GENERATORS, *MODELS]
        for model in models:
            cases = network_cases(model) if isinstance(model, Model) else generator_cases(model)
            try:
                for case in cases:
                    line = {"model": model.name, "held_out": model.held_out}
                    print(
                        json.dumps({**line, "source": f"{model.name}.fp32.pt2", **case}), file=file
                    )
            except Exception as error:
                print(f"Skipped: {model.name}: {error!r:.200}")


if __name__ == "__main__":
    main(sys.argv[1])
