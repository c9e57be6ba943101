"""Draws a race as SVG: a row for each group, a dot for each case, and a bar for their mean.

Usage: chart.py RESULTS.json CHART.svg
"""

import json
import math
import statistics
import sys
from collections.abc import Iterator
from html import escape
from pathlib import Path

WIDTH, LEFT, RIGHT, TOP, ROW = 760, 150, 70, 46, 28
INK, BLUE, RED = "#24292f", "#0b62c4", "#c4320b"


def _text(x: float, y: float, words: str, anchor: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}"{style}>{escape(words)}</text>'


def _shapes(groups: dict[str, list[tuple[str, float]]]) -> Iterator[str]:
    octaves = [math.log2(ratio) for cases in groups.values() for _, ratio in cases]
    low, high = min(0, math.floor(min(octaves))), max(1, math.ceil(max(octaves)))
    bottom = TOP + ROW * len(groups)

    def x_of(ratio: float) -> float:
        return LEFT + (WIDTH - LEFT - RIGHT) * (math.log2(ratio) - low) / (high - low)

    yield _text(12, 24, "Rowpool's speed over its peer's", "start", ' font-weight="bold"')
    yield _text(WIDTH - 12, 24, "dots: cases; bars and numbers: geometric means", "end")
    for tick in (2.0**octave for octave in range(low, high + 1)):
        colour = INK if tick == 1 else "#d8dee4"
        yield f'<path d="M{x_of(tick):.1f} {TOP - 6}V{bottom}" stroke="{colour}"/>'
        yield _text(x_of(tick), bottom + 18, f"{tick:g}x", "middle")
    for row, (group, cases) in enumerate(groups.items()):
        y = TOP + ROW * row + ROW / 2
        mean = statistics.geometric_mean(ratio for _, ratio in cases)
        yield f'<path d="M{x_of(1):.1f} {y}H{x_of(mean):.1f}" stroke="#b6d7fb" stroke-width="18"/>'
        for number, (name, ratio) in enumerate(cases):
            place = f'cx="{x_of(ratio):.1f}" cy="{y + (number % 5 * 3 - 6) * (len(cases) > 4)}"'
            tip = f"<title>{escape(name)}: {ratio:.2f}x</title>"
            yield f'<circle {place} r="2.5" fill="{BLUE if ratio >= 1 else RED}">{tip}</circle>'
        yield _text(LEFT - 12, y + 4, group, "end")
        yield _text(WIDTH - 12, y + 4, f"{mean:.2f}x", "end", ' font-weight="bold"')


def draw(results: Path, chart: Path) -> None:
    groups: dict[str, list[tuple[str, float]]] = {}
    for case in json.loads(results.read_text())["cases"]:
        ratio = case["peer_s"] / case["rowpool_s"]
        groups.setdefault(case["group"], []).append((case["name"], ratio))
    size = f'width="{WIDTH}" height="{TOP + ROW * len(groups) + 30}"'
    font = f'font-family="sans-serif" font-size="13" fill="{INK}"'
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font}>',
        f'<rect {size} fill="white"/>',
        *_shapes(groups),
        "</svg>\n",
    ]
    chart.write_text("\n".join(lines))


if __name__ == "__main__":
    draw(Path(sys.argv[1]), Path(sys.argv[2]))
