"""Short stacks of one kind of layer. They show the fitter what each kind costs by itself, which
whole networks cannot."""

from collections.abc import Callable

import torch
from torch import nn

Factory = Callable[[], tuple[nn.Module, torch.Tensor]]


class Apply(nn.Module):  # type: ignore[misc]
    """A function of a tensor and of what the inner layers make of it."""

    def __init__(self, function: Callable[..., torch.Tensor], *inner: nn.Module) -> None:
        super().__init__()
        self.function, self.inner = function, nn.Sequential(*inner)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.function(x, self.inner(x))


def stack(shape: tuple[int, ...], count: int, layers: Callable[[], list[nn.Module]]) -> Factory:
    return lambda: (
        nn.Sequential(*(layer for _ in range(count) for layer in layers())),
        torch.randn(shape),
    )


def conv(inputs: int, outputs: int, size: int = 1, **more: int) -> nn.Module:
    return nn.Conv2d(inputs, outputs, size, padding=size // 2 * more.get("dilation", 1), **more)


def convs(channels: int, side: int, size: int, **more: int) -> Factory:
    shape = (1, channels, side, side)
    return stack(shape, 4, lambda: [conv(channels, channels, size, **more), nn.ReLU()])


def bottleneck(narrow: int, wide: int, side: int) -> Factory:
    shape = (1, narrow, side, side)
    return stack(shape, 3, lambda: [conv(narrow, wide), nn.ReLU(), conv(wide, narrow), nn.ReLU()])


def after_conv(layers: Callable[[], list[nn.Module]]) -> Factory:
    """Cheap convolutions put the layers into the memory layout that they have in a network."""
    return stack((1, 32, 56, 56), 4, lambda: [conv(32, 32), *layers()])


def linears(rows: int, width: int, count: int = 4) -> Factory:
    return stack((1, rows, width), count, lambda: [nn.Linear(width, width), nn.ReLU()])


def after_linear(layers: Callable[[], list[nn.Module]]) -> Factory:
    return stack((4, 256, 128), 4, lambda: [nn.Linear(128, 128), *layers()])


def excite() -> nn.Module:
    gate = [nn.AdaptiveAvgPool2d(1), conv(32, 8), nn.ReLU(), conv(8, 32), nn.Sigmoid()]
    return Apply(torch.mul, *gate)


def attend(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    return y @ x.transpose(1, 2) @ x / 256


BLOCKS: dict[str, Factory] = {
    "conv_64": convs(64, 56, 3),
    "conv_24": convs(24, 80, 3),
    "conv_384": convs(384, 7, 3),
    "pointwise_wide": bottleneck(24, 144, 56),
    "pointwise_deep": bottleneck(160, 960, 7),
    "stem_3": stack((1, 3, 224, 224), 1, lambda: [conv(3, 32, 3, stride=2), nn.ReLU()]),
    "stem_7": stack((1, 3, 224, 224), 1, lambda: [conv(3, 64, 7, stride=2), nn.ReLU()]),
    "grouped_4": convs(128, 28, 3, groups=32),
    "grouped_16": convs(256, 14, 3, groups=16),
    "depthwise_3": convs(96, 56, 3, groups=96),
    "depthwise_5": convs(480, 14, 5, groups=480),
    "depthwise_odd": convs(58, 28, 3, groups=58),
    "signal": stack((1, 64, 4096), 3, lambda: [nn.Conv1d(64, 64, 7, padding=9, dilation=3)]),
    "transposed": stack((1, 64, 16, 16), 2, lambda: [nn.ConvTranspose2d(64, 64, 4, 2, 1)]),
    "max_pool": after_conv(lambda: [nn.ReLU(), nn.MaxPool2d(3, 1, 1)]),
    "average_pool": after_conv(lambda: [nn.ReLU(), nn.AvgPool2d(3, 1, 1)]),
    "excite": after_conv(lambda: [nn.ReLU(), excite()]),
    "silu": after_conv(lambda: [nn.SiLU()]),
    "hard_swish": after_conv(lambda: [nn.Hardswish()]),
    "residual": after_conv(lambda: [nn.ReLU(), Apply(torch.add, conv(32, 32)), nn.ReLU()]),
    "concat": stack(
        (1, 64, 56, 56),
        4,
        lambda: [conv(64, 32), Apply(lambda x, y: torch.cat([x, y], 1), conv(32, 32))],
    ),
    "row": linears(1, 1536),
    "few_rows": linears(8, 768),
    "linear_768": linears(128, 768),
    "linear_192": linears(1024, 192),
    "gelu": after_linear(lambda: [nn.GELU()]),
    "softmax": after_linear(lambda: [nn.Softmax(-1)]),
    "layer_norm": after_linear(lambda: [nn.LayerNorm(128)]),
    "attention": stack((8, 256, 64), 2, lambda: [Apply(attend, nn.Linear(64, 64))]),
    "tiny_linears": linears(1, 32, 24),
    "tiny_convs": stack((1, 16, 6, 6), 16, lambda: [conv(16, 16, 3), nn.ReLU()]),
}
