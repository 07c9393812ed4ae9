"""Times `randn` and Adam's step beside PyTorch's. Usage: torch_updates.py build/bench/lamina_bench"""

import json
import subprocess
import sys
import timeit
from collections.abc import Callable
from typing import Any

import torch

SHAPE = (4096, 4096)


def adam_step(**options: Any) -> Callable[[], object]:
    weight = torch.randn(SHAPE, requires_grad=True)
    weight.grad = torch.randn(SHAPE)
    return torch.optim.Adam([weight], **options).step


def main() -> None:
    report = subprocess.check_output([sys.argv[1], "--benchmark_filter=^update/", "--benchmark_format=json"])
    ours = {case["name"].split("/")[1]: case["real_time"] / 1e6 for case in json.loads(report)["benchmarks"]}
    peers: list[tuple[str, str, Callable[[], object]]] = [
        ("randn", "randn", lambda: torch.randn(SHAPE)),
        ("adam", "Adam", adam_step()),
        ("adam", "Adam(foreach=True)", adam_step(foreach=True)),
        ("adam", "Adam(fused=True)", adam_step(fused=True)),
    ]
    for case, name, job in peers:
        seconds = min(timeit.repeat(job, number=1, repeat=6))
        print(f"{name:20} lamina {1e3 * ours[case]:6.1f} ms, PyTorch {1e3 * seconds:6.1f}: {seconds / ours[case]:.2f}x")


if __name__ == "__main__":
    main()
