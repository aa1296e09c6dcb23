"""Timing, tables and the chart."""

import os
import resource
import statistics
import subprocess
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from clients import megabytes, processor_ticks

Samples = list[float]
# Seconds of processor time and of wall time.
Cost = tuple[float, float]


def milliseconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return (time.perf_counter() - start) * 1000


def cost(work: Callable[[], object], server: int | None = None) -> Cost:
    """Counts the processes that have ended when `work` returns, and a server that goes on."""

    def processor() -> float:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        ticks = processor_ticks(server) if server else 0
        return children.ru_utime + children.ru_stime + ticks / os.sysconf("SC_CLK_TCK")

    before = processor()
    wall = milliseconds(work) / 1000
    return processor() - before, wall


def median_cost(costs: list[Cost]) -> Cost:
    return statistics.median(processor for processor, _ in costs), statistics.median(wall for _, wall in costs)


def in_turns(rounds: int, *measures: Callable[[], float]) -> list[Samples]:
    """Each round takes every measure once, starting with another one. The first round only warms up."""
    samples: list[Samples] = [[] for _ in measures]
    for turn in range(rounds + 1):
        for offset in range(len(measures)):
            index = (turn + offset) % len(measures)
            samples[index].append(measures[index]())
    return [taken[1:] for taken in samples]


def ratios(ours: Samples, theirs: Samples) -> Samples:
    return [a / b for a, b in zip(ours, theirs, strict=True)]


def spread(samples: Samples, digits: int = 0) -> str:
    """The median, and the quartiles around it."""
    low, middle, high = statistics.quantiles(samples, n=4)
    return f"{middle:.{digits}f} ({low:.{digits}f}–{high:.{digits}f})"


def peak_megabytes(command: list[str], cwd: Path) -> float:
    """Of the process itself. What the system reports at its end would include the compilers."""
    process = subprocess.Popen(command, cwd=cwd, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    peak = 0.0
    while process.poll() is None:
        peak = max(peak, megabytes(process.pid, "VmHWM"))
        time.sleep(0.001)
    return peak


def table(head: list[str], rows: Iterable[list[object]]) -> None:
    print(f"\n| {' | '.join(head)} |\n|{'---|' * len(head)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def chart(title: str, bars: list[tuple[str, float, bool]], path: Path) -> None:
    """Horizontal bars against a line at 1. The flag marks a bar as the product's own."""
    left, step, height = 400, 22, 60 + 22 * len(bars)
    unit = 320 / max(1.0, *(value for _, value, _ in bars))
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="790" height="{height}" font-family="sans-serif" font-size="13">',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="10" y="22" font-weight="bold">{title}</text>',
        f'<path d="M{left + unit:.0f} 34V{height - 14}" stroke="#555" stroke-dasharray="3"/>',
    ]
    for index, (label, value, is_ours) in enumerate(bars):
        top, colour = 40 + step * index, "#1f6fb2" if is_ours else "#a6a6a6"
        parts += [
            f'<text x="{left - 8}" y="{top + 12}" text-anchor="end">{label}</text>',
            f'<rect x="{left}" y="{top}" width="{value * unit:.1f}" height="16" fill="{colour}"/>',
            f'<text x="{left + value * unit + 6:.0f}" y="{top + 12}">{value:.2f}</text>',
        ]
    path.write_text("\n".join([*parts, "</svg>\n"]))
