"""The README's figures on quality, from cases that the code was not tuned to. It needs no peer, so CI runs it."""

import json
from pathlib import Path

import upgrades
from everyday import has_words, program
from figures import table
from subjects import DIAG, shell

HERE = Path(__file__).parent
# What the README claims.
GUESSES_ANSWERED = 21
CAUSES_TOLD = 7


def guesses() -> int:
    """Prints the table, and returns how many of cargo-diag's reports have the words that the repair needs."""
    corpus = json.loads((HERE / "dependencies-held-out.json").read_bytes())
    root = program("held-out", corpus["manifest"])
    commands = {
        "cargo-diag, text": [DIAG, "--bins", "--format", "text"],
        "cargo-diag, JSON": [DIAG, "--bins"],
        "cargo": ["cargo", "check", "--quiet", "--bins"],
    }
    enough, sizes = dict.fromkeys(commands, 0), dict.fromkeys(commands, 0)
    for case in corpus["cases"]:
        (root / "src/main.rs").write_text(case["source"], encoding="utf-8")
        for tool, command in commands.items():
            answer = shell(command, root)
            text = answer.stdout + answer.stderr
            enough[tool] += has_words(text, case["needs"])
            sizes[tool] += len(text.encode())
    heads = [f"{len(corpus['cases'])} wrong guesses", "enough", "bytes"]
    table(heads, ([tool, enough[tool], f"{sizes[tool]:,}"] for tool in commands))
    return enough["cargo-diag, text"]


def run() -> None:
    answered, told = guesses(), upgrades.measure(HERE / "upgrades-held-out.json")
    assert answered >= GUESSES_ANSWERED, f"only {answered} guesses are answered"
    assert told >= CAUSES_TOLD, f"only {told} causes are told"
