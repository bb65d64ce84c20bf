"""llama.cpp, on GGUF files of random weights."""

import json
import os
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path

import gguf_zoo

import probe

WEIGHTS = ["fp16", "q8_0", "q4_k_m", "q4_0"]
ROUNDS = 3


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


def milliseconds(path: Path, model: LanguageModel, threads: int) -> float:
    sizes = ["-p", 0, "-n", 0, "-pg", f"{model.prompt},{model.generate}"]
    (result,) = json.loads(
        run(os.environ["LLAMA_BENCH"], "-m", path, "-t", threads, *sizes, "-r", 1, "-o", "json")
    )
    return float(result["avg_ns"]) / 1e6


def measure(folder: Path, model: LanguageModel, options: list[str]) -> probe.Json:
    paths = {weights: folder / f"{model.name}.{weights}.gguf" for weights in WEIGHTS}
    sizes = ["--prompt", str(model.prompt), "--generate", str(model.generate)]
    answer, profile = probe.cold_start(*paths.values(), *sizes, *options)
    choice = answer["choice"]
    rounds = [
        {weights: milliseconds(path, model, choice["threads"]) for weights, path in paths.items()}
        for _ in range(ROUNDS)
    ]
    program, *settings = shlex.split(choice["snippet"])
    one_token = ["-p", "t", "-n", 1, "--single-turn"]
    run(Path(os.environ["LLAMA_CPP"]) / program, *settings, *one_token)
    return {
        "files": [path.name for path in paths.values()],
        "options": sizes,
        "profile": profile,
        "ms": {weights: min(each[weights] for each in rounds) for weights in WEIGHTS},
        "skipped": {},
    }
