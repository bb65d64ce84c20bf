"""Sends a PyTorch model to the best node of a Ray cluster, trains it and gets the weights back.

    python3 train_on_ray.py [ADDRESS]

Each node needs PyTorch and accel-probe.
"""

import sys
from typing import Any

import ray
import torch
from torch import nn

import accel_probe


def train(model: Any, inputs: Any, labels: Any, placement: Any) -> tuple[Any, str]:
    placed = placement.apply(model, loss_scaling=True)
    scaler = torch.amp.GradScaler(enabled=placement.choice.loss_scaling)
    inputs, labels = inputs.to(placement.device), labels.to(placement.device)
    optimizer = torch.optim.Adam(model.parameters())
    for _ in range(30):
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(placed(inputs), labels)
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
    return model.cpu().state_dict(), ray.get_runtime_context().get_node_id()


def main() -> None:
    ray.init(sys.argv[1] if len(sys.argv) > 1 else "auto")
    torch.manual_seed(0)
    model = nn.Sequential(
        nn.Linear(256, 1024), nn.ReLU(), nn.Linear(1024, 1024), nn.ReLU(), nn.Linear(1024, 10)
    )
    inputs = torch.randn(512, 256)
    labels = inputs[:, :10].argmax(1)
    print(f"Loss before: {nn.functional.cross_entropy(model(inputs), labels).item():.3f}")

    placement = accel_probe.ray.place(model, inputs, train=True)
    print(placement)
    task = ray.remote(train).options(**placement.options)
    weights, node_id = ray.get(task.remote(model, inputs, labels, placement))

    model.load_state_dict(weights)
    print(f"Trained on {node_id}, {placement.device}, {placement.precision}")
    print(f"Loss after: {nn.functional.cross_entropy(model(inputs), labels).item():.3f}")


if __name__ == "__main__":
    main()
