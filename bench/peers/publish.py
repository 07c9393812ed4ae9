#!/usr/bin/env python3
"""Turns compare.py's output, on standard input, into the performance page's table and chart.

It also brings the README's headlines and its list of losses into line with them.
"""

from __future__ import annotations

import math
import re
import sys
import textwrap
from html import escape
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
DOCS = ROOT / "docs" / "reference"
HEADING = "| Workload | Mode | lamina | Fastest peer | Its time | Speed-up | Target |"
COLOURS = {"eager": "#3b75af", "compiled": "#e08a2e", "jit": "#3a923a"}
FONT = "font: 13px sans-serif"
LABELS, PER_DOUBLING, ROW = 220, 100, 22  # Pixels.


class Case(NamedTuple):
    workload: str
    mode: str
    ms: float
    peer: str
    peer_ms: float
    speed_up: float
    target: float


def parse(line: str) -> Case:
    name, ms, speed_up, target, peer, peer_ms = line.replace(",", " ").split()[:6]
    workload, _, mode = name.rpartition("/")
    return Case(workload, mode, float(ms), peer, float(peer_ms), float(speed_up), float(target))


def table(cases: list[Case]) -> str:
    def time(ms: float) -> str:
        return f"{ms:.{max(0, 2 - math.floor(math.log10(ms)))}f}"  # Three digits.

    lines = [HEADING, "| --- | --- | --: | --- | --: | --: | --: |"]
    for case in cases:
        cells = [f"`{case.workload}`", case.mode, time(case.ms), f"`{case.peer}`", time(case.peer_ms)]
        lines.append(f"| {' | '.join(cells)} | {case.speed_up:.2f} | {case.target or ''} |")
    return "\n".join(lines) + "\n"


def chart(cases: list[Case]) -> str:
    """A bar for each case, from a speed-up of 1 on a logarithmic axis."""
    lowest = math.floor(math.log2(min(1, *(case.speed_up for case in cases))))
    highest = math.ceil(math.log2(max(case.speed_up for case in cases)))

    def x_of(speed_up: float) -> int:
        return round(LABELS + PER_DOUBLING * (math.log2(speed_up) - lowest))

    def text(x: int, y: int, words: str, anchor: str = "start", colour: str = "#222") -> str:
        return f'<text x="{x}" y="{y}" text-anchor="{anchor}" fill="{colour}">{escape(words)}</text>'

    top = 2 * ROW
    bottom = top + ROW * len(cases)
    width, height = x_of(2**highest) + 50, bottom + ROW
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" style="{FONT}">',
        '<rect width="100%" height="100%" fill="white"/>',
        text(10, ROW, "Speed-up over the fastest of PyTorch, JAX, Opacus and CasADi"),
        *(text(width - 180 + 60 * i, ROW, mode, colour=colour) for i, (mode, colour) in enumerate(COLOURS.items())),
    ]
    for tick in (2**power for power in range(lowest, highest + 1)):
        parts.append(f'<path d="M{x_of(tick)} {top}V{bottom}" stroke="{"#222" if tick == 1 else "#ddd"}"/>')
        parts.append(text(x_of(tick), bottom + 15, f"{tick}×", "middle"))
    for row, case in enumerate(cases):
        y = top + ROW * row + ROW // 2
        bar = f"M{x_of(1)} {y}H{x_of(case.speed_up)}"
        parts.append(f'<path d="{bar}" stroke="{COLOURS[case.mode]}" stroke-width="15"/>')
        parts.append(text(LABELS - 10, y + 4, case.workload, "end"))
        parts.append(text(x_of(max(1, case.speed_up)) + 5, y + 4, f"{case.speed_up:.1f}"))
    return "\n".join([*parts, "</svg>\n"])


def with_headlines(readme: str, cases: list[Case]) -> str:
    for case in cases:
        start = f"| `{case.workload}` | {case.mode} |"
        readme = re.sub(re.escape(start) + ".*", f"{start} `{case.peer}` | {case.speed_up:.2f} |", readme)
    losses = [f"`{case.workload}` {case.mode} ({case.speed_up:.2f})" for case in cases if case.speed_up < 1]
    sentence = f"lamina is slower on {len(losses)} of the {len(cases)} cases: {', '.join(losses)}."
    return re.sub(r"lamina is slower on (.+\n)+", textwrap.fill(sentence, 120) + "\n", readme)


def main() -> None:
    cases = [parse(line) for line in sys.stdin if re.match(r"\S+/(eager|compiled|jit) +\d", line)]
    if not cases:
        sys.exit("publish.py: standard input holds none of compare.py's rows")
    page = DOCS / "performance.md"
    page.write_text(re.sub(re.escape(HEADING) + r"\n(\|.*\n)*", table(cases), page.read_text()))
    (DOCS / "performance.svg").write_text(chart(cases))
    readme = ROOT / "README.md"
    readme.write_text(with_headlines(readme.read_text(), cases))


if __name__ == "__main__":
    main()
