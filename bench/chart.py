#!/usr/bin/env python3
"""Draws docs/polybench.svg from the table of kernels in docs/performance.md."""
import math
from pathlib import Path

DOCS = Path(__file__).resolve().parent.parent / "docs"
HEADING = "| Kernel | clang, ms | Polly | polynest |"
SERIES = {"Polly": "#d9822b", "polynest": "#2563b8"}
TICKS = [0.1, 0.3, 1, 3, 10, 30, 100]
WIDTH, HEIGHT, LEFT, TOP, BOTTOM = 860, 360, 48, 40, 96
BAR = 10


def recorded() -> list[tuple[str, float, float]]:
    """Each kernel's name and its speed-ups under Polly and polynest, with the greatest gain first."""
    table = (DOCS / "performance.md").read_text().split(HEADING)[1].split("\n\n")[0]
    rows = [[cell.strip() for cell in line.split("|")[1:]] for line in table.splitlines()[2:]]
    kernels = [(row[0], float(row[2]), float(row[3])) for row in rows if row[1]]
    return sorted(kernels, key=lambda kernel: -kernel[2])


def height_of(speed_up: float) -> float:
    share = math.log(speed_up / TICKS[0]) / math.log(TICKS[-1] / TICKS[0])
    return HEIGHT - BOTTOM - share * (HEIGHT - BOTTOM - TOP)


def shapes(kernels: list[tuple[str, float, float]]) -> list[str]:
    drawn = [
        f'<rect width="{WIDTH}" height="{HEIGHT}" fill="white"/>',
        f'<text x="{LEFT}" y="22" font-size="14">PolyBench/C LARGE, one thread: speed-up over clang -O3 -march=native</text>',
    ]
    for place, (name, colour) in enumerate(SERIES.items()):
        drawn.append(f'<text x="{WIDTH - 160 + 64 * place}" y="22" font-size="14" fill="{colour}">■ {name}</text>')
    for tick in TICKS:
        y = height_of(tick)
        drawn.append(f'<path d="M{LEFT} {y:.1f}H{WIDTH - 8}" stroke="{"#444" if tick == 1 else "#ddd"}"/>')
        drawn.append(f'<text x="{LEFT - 6}" y="{y + 4:.1f}" text-anchor="end">{tick}x</text>')
    pitch = (WIDTH - LEFT - 12) / len(kernels)
    for place, (name, *speed_ups) in enumerate(kernels):
        x = LEFT + 4 + place * pitch
        for side, (speed_up, colour) in enumerate(zip(speed_ups, SERIES.values())):
            top, bottom = sorted([height_of(speed_up), height_of(1)])
            drawn.append(f'<rect x="{x + side * BAR:.1f}" y="{top:.1f}" width="{BAR}" height="{bottom - top:.1f}" fill="{colour}"/>')
        drawn.append(f'<text transform="translate({x + BAR + 4:.1f} {HEIGHT - BOTTOM + 10}) rotate(-60)" text-anchor="end">{name}</text>')
    return drawn


if __name__ == "__main__":
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}" font-family="sans-serif" font-size="12">'
    (DOCS / "polybench.svg").write_text("\n".join([opening, *shapes(recorded()), "</svg>", ""]))
