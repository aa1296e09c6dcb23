"""Draws the README's picture from what the program prints for the demo crate."""

import html
import re
import shutil
from pathlib import Path

from subjects import DIAG, WORK, shell

STYLES = {
    "1": "font-weight:bold",
    "2": "fill:#8b949e",
    "31": "fill:#ff7b72",
    "32": "fill:#56d364",
    "33": "fill:#e3b341",
    "91": "fill:#ff7b72",
    "94": "fill:#79c0ff",
}
LINE_HEIGHT, CHARACTER_WIDTH, MARGIN = 18, 8, 16


def spans(line: str) -> str:
    drawn: list[str] = []
    styles: list[str] = []
    for code, text in re.findall(r"\x1b\[(\d+)m|([^\x1b]+)", line):
        if text:
            drawn.append(f'<tspan style="{";".join(styles)}">{html.escape(text)}</tspan>')
        else:
            styles = [] if code == "0" else [*styles, STYLES[code]]
    return "".join(drawn)


def run() -> None:
    demo = WORK / "trees/demo"
    shutil.copytree(Path(__file__).parent.parent / "fixtures/demo", demo, dirs_exist_ok=True)
    printed = shell([DIAG, "--format", "human", "--color", "always", "--only", "error"], demo).stdout
    lines = ["\x1b[2m$ \x1b[0mcargo diag --only error", *printed.splitlines()]
    longest = max(len(re.sub(r"\x1b\[\d+m", "", line)) for line in lines)
    size = f'width="{longest * CHARACTER_WIDTH + 2 * MARGIN}" height="{len(lines) * LINE_HEIGHT + 2 * MARGIN}"'
    font = 'font-family="DejaVu Sans Mono, Menlo, Consolas, monospace" font-size="13" fill="#e6edf3"'
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font}>',
        '<rect width="100%" height="100%" rx="8" fill="#0d1117"/>',
    ]
    for number, line in enumerate(lines, 1):
        top = MARGIN + number * LINE_HEIGHT - 4
        parts.append(f'<text x="{MARGIN}" y="{top}" xml:space="preserve">{spans(line)}</text>')
    (WORK / "terminal.svg").write_text("\n".join([*parts, "</svg>\n"]), encoding="utf-8")
