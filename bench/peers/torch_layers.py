"""Times the cases of ../layers.cc in lamina and in torch.func. Run it in PyTorch's environment."""

from __future__ import annotations

import argparse
import re
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import compare
import torch
import torch.nn.functional as F
import workloads
from torch import Tensor
from torch.func import grad, vmap


class Layer(NamedTuple):
    batch: tuple[int, ...]
    weight: tuple[int, ...]
    apply: Callable[[Tensor, Tensor], Tensor]
    dtype: torch.dtype = torch.float32


def conv(**options: int) -> Callable[[Tensor, Tensor], Tensor]:
    return partial(F.conv2d, **options)


# PyTorch's own cells have no batching rule.
def lstm(x: Tensor, w: Tensor) -> Tensor:
    w_ih, w_hh = w.unbind()
    h = c = torch.zeros(128)
    for step in x.unbind():
        i, f, g, o = (F.linear(step, w_ih) + F.linear(h, w_hh)).chunk(4)
        c = f.sigmoid() * c + i.sigmoid() * g.tanh()
        h = o.sigmoid() * c.tanh()
    return h


def gru(x: Tensor, w: Tensor) -> Tensor:
    w_ih, w_hh = w.unbind()
    h = torch.zeros(128)
    for step in x.unbind():
        a, b = F.linear(step, w_ih).chunk(3), F.linear(h, w_hh).chunk(3)
        new = (a[2] + (a[0] + b[0]).sigmoid() * b[2]).tanh()
        h = new + (a[1] + b[1]).sigmoid() * (h - new)
    return h


LAYERS = {
    "conv": Layer((32, 32, 28, 28), (32, 32, 3, 3), conv(padding=1)),
    "conv_float64": Layer((32, 32, 28, 28), (32, 32, 3, 3), conv(padding=1), torch.float64),
    "conv_odd": Layer((37, 13, 29, 31), (27, 13, 3, 3), conv(padding=1)),
    "conv_one_image": Layer((1, 32, 160, 160), (32, 32, 3, 3), conv(padding=1)),
    "conv_strided": Layer((32, 32, 28, 28), (64, 32, 3, 3), conv(stride=2, padding=1)),
    "conv_dilated": Layer((32, 32, 28, 28), (32, 32, 3, 3), conv(padding=2, dilation=2)),
    "conv_pointwise": Layer((32, 64, 28, 28), (128, 64, 1, 1), conv()),
    "conv_deep": Layer((32, 256, 4, 4), (256, 256, 3, 3), conv(padding=1)),
    "conv_grouped": Layer((32, 64, 28, 28), (64, 16, 3, 3), conv(padding=1, groups=4)),
    "conv_narrow_groups": Layer((32, 64, 28, 28), (64, 2, 3, 3), conv(padding=1, groups=32)),
    "conv_depthwise": Layer((32, 64, 28, 28), (64, 1, 3, 3), conv(padding=1, groups=64)),
    "conv_depthwise_strided": Layer((32, 40, 28, 28), (80, 1, 5, 5), conv(stride=2, padding=2, groups=40)),
    "conv_to_one_channel": Layer((32, 32, 28, 28), (1, 32, 3, 3), conv(padding=1)),
    "conv_stencil": Layer((32, 1, 128, 128), (1, 1, 3, 3), conv()),
    "conv_transposed": Layer((32, 32, 14, 14), (32, 16, 4, 4), partial(F.conv_transpose2d, stride=2, padding=1)),
    "conv1d": Layer((32, 16, 1000), (32, 16, 5), F.conv1d),
    "lstm": Layer((32, 32, 128), (2, 512, 128), lstm),
    "gru": Layer((32, 32, 128), (2, 384, 128), gru),
    "linear_odd": Layer((127, 783), (257, 783), F.linear),
    "linear_narrow": Layer((20000, 5), (3, 5), F.linear),
    "linear_one": Layer((1, 1024), (1024, 1024), F.linear),
    "matmul_3x3": Layer((20000, 3, 3), (3, 3), lambda x, w: x.T @ (x + w), torch.float64),
    "solve_6x6": Layer((5000, 6, 6), (6,), lambda x, w: torch.linalg.solve(x + 6 * torch.eye(6), w), torch.float64),
    "softmax_short": Layer((5000, 7, 5), (5,), lambda x, w: (x * w).softmax(-1)),
    "group_norm": Layer((32, 32, 28, 28), (32,), lambda x, w: F.group_norm(x[None], 8, w)),
    "pooling": Layer((32, 3, 64, 64), (3, 1, 1), lambda x, w: F.avg_pool2d(F.max_pool2d(x * w, 2), 2)),
}


def time_torch(layer: Layer, job: str) -> float:
    def loss(x: Tensor, w: Tensor) -> Tensor:
        return layer.apply(x, w).square().sum()

    jobs = {
        "per_sample": vmap(grad(loss, (0, 1)), (0, None)),
        "batch_grad": grad(lambda x, w: vmap(loss, (0, None))(x, w).sum(), (0, 1)),
    }
    x, w = (
        bound * (2 * torch.rand(shape, dtype=layer.dtype) - 1) for shape, bound in zip(layer[:2], (1, 0.1), strict=True)
    )
    return workloads.median_ms(lambda: jobs[job](x, w), 0.5)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="lamina's Google Benchmark program")
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression that selects layers")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    print(f"{'ms':42}{'lamina':>10}{'torch.func':>12}  speed-up")
    for name in filter(re.compile(options.pattern).search, LAYERS):
        for case, ours in compare.time_lamina(options.binary.resolve(), [f"layer/{name}"]).items():
            theirs = time_torch(LAYERS[name], case.rpartition("/")[2])
            print(f"{case:42}{ours.ms:10.2f}{theirs:12.2f}{theirs / ours.ms:10.2f}", flush=True)


if __name__ == "__main__":
    main()
