"""The everyday call: one to three errors in a small program, in the format for models."""

import json
import os
import re
import statistics
import subprocess
from pathlib import Path

import subjects
from figures import table
from subjects import DIAG, shell

MANIFEST = '[package]\nname = "demo"\nversion = "0.1.0"\nedition = "2024"\n[workspace]\n'


def program(name: str, manifest: str) -> Path:
    root = subjects.WORK / "trees" / name
    (root / "src").mkdir(parents=True, exist_ok=True)
    (root / "Cargo.toml").write_text(manifest)
    return root


def exercises() -> None:
    root, shares = program("exercises", MANIFEST), []
    for exercise in sorted(subjects.published("rustlings", "6.5.0").glob("exercises/*/*.rs")):
        (root / "src/main.rs").write_bytes(exercise.read_bytes())
        plain = shell(["cargo", "check", "--quiet", "--keep-going", "--bins", "--tests"], root)
        if plain.returncode != 0:
            ours = shell([DIAG, "--format", "text"], root).stdout
            shares.append(len(ours.encode()) / len(plain.stderr.encode()))
    row = [len(shares), f"{statistics.median(shares):.2f}", f"{max(shares):.2f}"]
    table(["exercises", "median × cargo's bytes", "largest"], [row])


def has_words(text: str, words: list[str]) -> bool:
    plain = re.sub("[«»]", "", text)
    return all(re.search(rf"(?<!\w){re.escape(word)}(?!\w)", plain) for word in words)


def look_up_milliseconds(root: Path) -> list[float]:
    environment = {**os.environ, "CARGO_DIAG_LOG": "cargo_diag=info"}
    log = subprocess.run([DIAG, "--bins"], cwd=root, env=environment, capture_output=True, text=True, check=False)
    return [float(time) for time in re.findall(r"look-ups in dependencies took (\d+)ms", log.stderr)]


def guesses(file: Path) -> list[object]:
    corpus = json.loads(file.read_bytes())
    root = program(file.stem, corpus["manifest"])
    enough, size, times = [0, 0], [0, 0], []
    for case in corpus["cases"]:
        (root / "src/main.rs").write_text(case["source"], encoding="utf-8")
        plain = shell(["cargo", "check", "--quiet"], root).stderr
        for index, text in enumerate([shell([DIAG, "--bins", "--format", "text"], root).stdout, plain]):
            enough[index] += has_words(text, case["needs"])
            size[index] += len(text.encode())
        times += look_up_milliseconds(root)
    warm = f"{statistics.median(times):.0f}, {max(times):.0f}"
    return [f"`{file.name}`", len(corpus["cases"]), *enough, f"{size[0]:,}", f"{size[1]:,}", warm]


def run() -> None:
    exercises()
    heads = ["", "cases", "enough", "cargo's", "bytes", "cargo's", "warm look-ups, ms: median, most"]
    table(heads, map(guesses, sorted(Path(__file__).parent.glob("dependencies*.json"), key=lambda file: file.stem)))
