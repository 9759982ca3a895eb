"""Draws the warm link times in the link benchmark's TSV as an SVG chart: chart.py link.tsv > chart.svg."""

import csv
import math
import sys
from collections import defaultdict
from html import escape

# Each series is the fastest of its columns.
SERIES = {
    "jitcore": ("#1a7f37", ["jitcore"]),
    "TinyCC": ("#bf8700", ["tinycc"]),
    "best LLVM set-up": ("#6e7781", ["orc", "orc-slab", "rtdyld", "rtdyld-reserve"]),
}
LEFT, TOP, DECADE, BAR, GAP = 110, 56, 105, 13, 12
POWERS = range(-1, 6)


def read_times(path: str) -> dict[str, dict[str, float]]:
    times: dict[str, dict[str, float]] = defaultdict(dict)
    with open(path, newline="") as file:
        for row in csv.DictReader(file, delimiter="\t"):
            if row["table"] == "warm" and row["unit"] == "us" and row["value"]:
                times[row["row"]][row["column"]] = float(row["value"])
    return times


def x_of(microseconds: float) -> float:
    return LEFT + DECADE * (math.log10(microseconds) - POWERS.start)


def text(x: float, y: float, words: str, anchor: str = "start", colour: str = "#24292f") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" fill="{colour}">{escape(words)}</text>'


def draw(times: dict[str, dict[str, float]]) -> list[str]:
    group = len(SERIES) * BAR + GAP
    width, bottom = x_of(10 ** POWERS[-1]) + 40, TOP + group * len(times)
    shapes = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{bottom + 28}" '
        'font-family="sans-serif" font-size="11">',
        '<rect width="100%" height="100%" fill="white"/>',
        text(LEFT, 18, "Warm link, look up and dispose, in µs (logarithmic; shorter is faster)"),
    ]
    shapes += [text(LEFT + 90 * n, 38, f"■ {name}", colour=SERIES[name][0]) for n, name in enumerate(SERIES)]
    for power in POWERS:
        x = x_of(10**power)
        shapes += [
            f'<path d="M{x:.0f} {TOP - 6}V{bottom}" stroke="#d8dee4"/>',
            text(x, bottom + 14, f"{10**power:,}", "middle"),
        ]
    for row, (name, measured) in enumerate(times.items()):
        shapes.append(text(LEFT - 8, TOP + row * group + 2 * BAR - 3, name, "end"))
        for position, (colour, columns) in enumerate(SERIES.values()):
            y = TOP + row * group + position * BAR
            best = min((measured[column] for column in columns if column in measured), default=None)
            if best is None:
                shapes.append(text(LEFT + 4, y + BAR - 3, "fails", colour=colour))
                continue
            size = x_of(best) - LEFT
            shapes.append(f'<rect x="{LEFT}" y="{y}" width="{size:.0f}" height="{BAR - 2}" fill="{colour}"/>')
            shapes.append(text(x_of(best) + 4, y + BAR - 3, f"{float(f'{best:.3g}'):,g}"))
    return [*shapes, "</svg>"]


if __name__ == "__main__":
    print("\n".join(draw(read_times(sys.argv[1]))))
