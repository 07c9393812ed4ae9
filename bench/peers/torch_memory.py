"""Prints the most tensor memory that one warm torch.func call holds, to set beside lamina's `peak_bytes` counter."""

from __future__ import annotations

import itertools
import sys

import torch
import torch_peer


def peak_bytes(workload: str) -> int:
    run = torch_peer.build(workload, "eager")
    run()
    with torch.profiler.profile(profile_memory=True) as profile:
        run()
    events = [event for event in profile.profiler.kineto_results.events() if event.name() == "[memory]"]
    events.sort(key=lambda event: event.start_ns())
    return max(itertools.accumulate(event.nbytes() for event in events))


if __name__ == "__main__":
    for name in sys.argv[1:]:
        print(f"{name:28}{peak_bytes(name) / 1e6:8.1f} MB")
