"""The everyday call: one to three errors in a small program."""

import json
import os
import re
import statistics
import subprocess
from pathlib import Path

import subjects
from clients import Mcp
from figures import table
from size import tokens
from subjects import DIAG, MCP_PEER, TERSE, shell

MANIFEST = '[package]\nname = "demo"\nversion = "0.1.0"\nedition = "2024"\n[workspace]\n'
SIZE_HEADS = ["bytes", "tokens", "median × cargo's tokens", "largest"]


def program(name: str, manifest: str) -> Path:
    root = subjects.WORK / "trees" / name
    (root / "src").mkdir(parents=True, exist_ok=True)
    (root / "Cargo.toml").write_text(manifest)
    return root


def outputs(root: Path, targets: list[str], peer: Mcp) -> dict[str, str]:
    """What each tool says of a program. A failure is compiled again each time, so none replays another's format."""
    cargo = ["cargo", "check", "--quiet", "--keep-going", *targets]
    terse = shell([TERSE, "terse", "check", "--no-cache", "--keep-going", *targets], root)
    return {
        "cargo-diag, text": shell([DIAG, *targets, "--format", "text"], root).stdout,
        "cargo-diag, JSON": shell([DIAG, *targets], root).stdout,
        "cargo": shell(cargo, root).stderr,
        "cargo, short format": shell([*cargo, "--message-format=short"], root).stderr,
        "cargo-terse": terse.stdout + terse.stderr,
        "rust-mcp-server": peer.call("cargo-check", keep_going=True, **{flag[2:]: True for flag in targets}),
    }


def sizes(answers: list[dict[str, str]]) -> dict[str, list[object]]:
    """By tool: all bytes, all tokens, and the median and the largest share of cargo's tokens."""
    counts = {tool: tokens([texts[tool] for texts in answers]) for tool in answers[0]}
    cells: dict[str, list[object]] = {}
    for tool, own in counts.items():
        shares = [count / plain for count, plain in zip(own, counts["cargo"], strict=True)]
        size = sum(len(texts[tool].encode()) for texts in answers)
        cells[tool] = [f"{size:,}", f"{sum(own):,}", f"{statistics.median(shares):.2f}", f"{max(shares):.2f}"]
    return cells


def exercises() -> None:
    root, answers = program("exercises", MANIFEST), []
    with Mcp([MCP_PEER], root) as peer:
        for exercise in sorted(subjects.published("rustlings", "6.5.0").glob("exercises/*/*.rs")):
            (root / "src/main.rs").write_bytes(exercise.read_bytes())
            if shell(["cargo", "check", "--bins", "--tests"], root).returncode != 0:
                answers.append(outputs(root, ["--bins", "--tests"], peer))
    table([f"{len(answers)} exercises", *SIZE_HEADS], ([tool, *cells] for tool, cells in sizes(answers).items()))


def has_words(text: str, words: list[str]) -> bool:
    plain = re.sub("[«»]", "", text)
    return all(re.search(rf"(?<!\w){re.escape(word)}(?!\w)", plain) for word in words)


def look_up_milliseconds(root: Path) -> list[float]:
    (root / "src/main.rs").touch()
    environment = {**os.environ, "CARGO_DIAG_LOG": "cargo_diag=info"}
    log = subprocess.run([DIAG, "--bins"], cwd=root, env=environment, capture_output=True, text=True, check=False)
    return [float(time) for time in re.findall(r"look-ups in dependencies took (\d+)ms", log.stderr)]


def guesses(file: Path) -> None:
    corpus = json.loads(file.read_bytes())
    root, answers, times = program(file.stem, corpus["manifest"]), [], []
    (root / "src/main.rs").write_text("fn main() {}")
    shell(["cargo", "check"], root).check_returncode()
    with Mcp([MCP_PEER], root) as peer:
        for case in corpus["cases"]:
            (root / "src/main.rs").write_text(case["source"], encoding="utf-8")
            answers.append(outputs(root, ["--bins"], peer))
            times += look_up_milliseconds(root)

    def enough(tool: str) -> int:
        return sum(has_words(texts[tool], case["needs"]) for texts, case in zip(answers, corpus["cases"], strict=True))

    rows = ([tool, enough(tool), *cells] for tool, cells in sizes(answers).items())
    table([f"{len(answers)} cases of `{file.name}`", "enough", *SIZE_HEADS], rows)
    print(f"\nWarm look-ups take {statistics.median(times):.0f} ms at the median, and {max(times):.0f} ms at most.")


def run() -> None:
    exercises()
    for name in ("dependencies.json", "dependencies-2.json"):
        guesses(Path(__file__).parent / name)
