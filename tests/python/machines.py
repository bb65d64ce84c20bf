"""Written profiles."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
LAPTOP = ROOT / "tests/data/laptop.json"


def gpu(gflops=9000, memory=8e9, api="cuda", arch="sm_86", **route):
    peaks = {"fp32_gflops": gflops, "fp16_gflops": 3 * gflops, "int8_gops": 6 * gflops}
    route = {"api": api, "peaks": peaks, **route}
    return {"kind": "dgpu", "arch": arch, "memory_bytes": memory, "routes": [route]}


def machine(*gpus, gflops=500, memory=64e9, name="here"):
    route = {"api": "native", "peaks": {"fp32_gflops": gflops, "int8_gops": 4 * gflops}}
    cpu = {"id": "cpu0", "kind": "cpu", "threads": 8, "memory_bytes": memory, "routes": [route]}
    cards = [{"id": f"gpu{i}", **card} for i, card in enumerate(gpus)]
    return {"schema": 1, "host": {"name": name}, "devices": [cpu, *cards]}
