"""llama.cpp, on GGUF files of random weights."""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import gguf_zoo

import probe

WEIGHTS = ["fp16", "q8_0", "q4_k_m", "q4_0"]


@dataclass(frozen=True)
class LanguageModel:
    name: str
    shape: tuple[int, ...]  # as gguf_zoo takes it
    prompt: int
    generate: int
    held_out: bool = False


MODELS = [
    LanguageModel("narrow", (512, 1536, 8, 8, 2, 32000, 0, False), 128, 16),
    LanguageModel("wide", (2048, 5632, 3, 32, 4, 16000, 0, False), 48, 16),
    LanguageModel("odd", (576, 1536, 12, 9, 3, 49152, 0, True), 64, 32),
    LanguageModel("experts", (1024, 1024, 4, 16, 4, 8000, 8, False), 64, 32),
    LanguageModel("deep", (768, 2048, 16, 12, 4, 24000, 0, True), 64, 16, held_out=True),
    LanguageModel("broad", (1536, 4096, 4, 12, 12, 32000, 0, False), 32, 32, held_out=True),
    LanguageModel("reader", (1024, 2816, 4, 16, 8, 16000, 0, True), 256, 8, held_out=True),
]


def run(*words: object) -> str:
    command = list(map(str, words))
    return subprocess.run(
        command, capture_output=True, check=True, stdin=subprocess.DEVNULL, timeout=300
    ).stdout.decode(errors="replace")


def export(model: LanguageModel, folder: Path) -> None:
    for weights in WEIGHTS:
        gguf_zoo.make(folder, model.name, model.shape, weights)


def timings(path: Path, model: LanguageModel, threads: list[int]) -> list[probe.Json]:
    sizes = ["-p", model.prompt, "-n", model.generate, "-t", ",".join(map(str, threads))]
    results = json.loads(run(os.environ["LLAMA_BENCH"], "-m", path, *sizes, "-r", 2, "-o", "json"))
    return [
        {
            "source": path.name,
            "threads": result["n_threads"],
            "phase": "prompt" if result["n_prompt"] else "generate",
            "ms": round(min(result["samples_ns"]) / 1e6, 2),
        }
        for result in results
    ]


def measure(folder: Path, model: LanguageModel, threads: list[int]) -> probe.Json:
    paths = [folder / f"{model.name}.{weights}.gguf" for weights in WEIGHTS]
    return {
        "options": {"prompt": model.prompt, "generate": model.generate},
        "runs": [each for path in paths for each in timings(path, model, threads)],
    }
