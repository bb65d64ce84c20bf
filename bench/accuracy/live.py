"""The checks that cannot be replayed: that cold starts agree, and ncnn's Vulkan path."""

import sys
from collections import Counter
from pathlib import Path

import ncnn
from models import MODELS
from runtimes import in_ncnn
from tables import print_head, print_row
from timing import race, warm_up

import probe

COLD_RUNS = 10
ON_VULKAN = ("resnet18", "mobilenet_v2", "googlenet", "lraspp")


def check_cold_starts(folder: Path) -> None:
    profiles = [probe.cold_start("@resnet50", "--api", "native")[1] for _ in range(COLD_RUNS)]
    print_head("Ten cold starts", "Models", "With one pick", "The others")
    for suffix in ("onnx", "pt2", "tflite"):
        for options in ([], ["--convert"]):
            paths, others = sorted(folder.glob(f"*.fp32.{suffix}")), []
            for path in paths:
                choices = [probe.replay(each, path, *options)["choice"] for each in profiles]
                picks = Counter(f"{probe.form_of(each)} on {each['threads']}" for each in choices)
                others += [f"{path.name.split('.')[0]} {dict(picks)}"] if len(picks) > 1 else []
            title = " ".join([suffix, *options])
            print_row(title, len(paths), len(paths) - len(others), "; ".join(others))


def check_vulkan(folder: Path) -> None:
    if not ncnn.get_gpu_count():
        print("\nSkipped: ncnn finds no Vulkan device")
        return
    print_head("ncnn", "Route", "Precision", "Predicted ms", "Measured ms", "Picked")
    for model in (model for model in MODELS if model.name in ON_VULKAN):
        options = ["--runtime", "ncnn", "--allow-software", "--budget", "30s"]
        answer, _ = probe.cold_start(folder / f"{model.name}.fp32.onnx", *options)
        rows = {str(i): each for i, each in enumerate(answer["ranking"]) if not each["conversion"]}
        graph = folder / f"{model.name}.fp32.param"
        runs = {i: in_ncnn(model, graph, "", each["settings"]) for i, each in rows.items()}
        measured = race(runs, warm_up(runs))
        for i, each in rows.items():
            times = f"{each['latency_ms']:.0f}", f"{measured[i]:.0f}"
            picked = "Yes" if each == answer["choice"] else ""
            print_row(model.name, each["api"], each["precision"], *times, picked)


if __name__ == "__main__":
    check_cold_starts(Path(sys.argv[1]))
    check_vulkan(Path(sys.argv[1]))
