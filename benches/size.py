"""How much there is to read, and how much of what a repair needs is in it."""

import json
import os
import re
import statistics
import subprocess
from pathlib import Path

import subjects
from clients import Json, Mcp
from figures import table
from subjects import DIAG, MCP_PEER, TERSE, WORK, shell

COUNT_TOKENS = """
const texts = JSON.parse(require('fs').readFileSync(0, 'utf8'));
console.log(JSON.stringify(texts.map(text => require('gpt-tokenizer').encode(text).length)));
"""


def tokens(texts: list[str]) -> list[int]:
    counts: list[int] = json.loads(
        subprocess.check_output(["node", "-e", COUNT_TOKENS], cwd=WORK, input=json.dumps(texts).encode())
    )
    return counts


def replace(file: Path, old: str, new: str) -> None:
    text = file.read_bytes()
    assert text.count(old.encode()) == 1, f"{file} does not have {old!r} once"
    file.write_bytes(text.replace(old.encode(), new.encode()))


def error_places(cargo_json: str) -> set[str]:
    """As `file:line`, since not every tool gives columns."""
    messages = [json.loads(line).get("message", {}) for line in cargo_json.split("\n") if line.startswith("{")]
    errors = [message for message in messages if message.get("level") == "error"]
    spans = [span for error in errors for span in [s for s in error["spans"] if s["is_primary"]][:1]]
    return {f"{os.path.normpath(s['file_name'])}:{s['line_start']}" for s in spans if s["file_name"][0] != "/"}


def places_named(text: str) -> set[str]:
    named = set(re.findall(r"[\w/.-]+\.rs:\d+", text))
    for file, others in re.findall(r'"([^"]+\.rs)":\[([^]]*)', text):
        named |= {f"{file}:{line}" for line in re.findall(r'"(\d+)', others)}
    return named


def outputs(scenario: Json, root: Path) -> dict[str, str]:
    checker, flags = scenario["checker"], scenario["cargo_args"]
    cargo = ["cargo", checker, "--quiet", "--workspace", "--keep-going"]
    terse = shell([TERSE, "terse", checker, "--no-cache", "--workspace", "--keep-going", *flags], root)
    texts = {
        "cargo-diag": shell([DIAG, checker, *flags], root).stdout,
        "cargo": shell([*cargo, *flags], root).stderr,
        "cargo-terse": terse.stdout + terse.stderr,
    }
    # rust-mcp-server takes no lint flags, so its cargo gets them from the environment.
    targets = {flag[2:]: True for flag in flags if flag in subjects.TARGETS}
    lints = " ".join(flags[flags.index("--") + 1 :]) if "--" in flags else ""
    with Mcp(["env", *([f"RUSTFLAGS={lints}"] if lints else []), MCP_PEER], root) as peer:
        going = {"keep_going": True} if checker == "check" else {}
        texts["rust-mcp-server"] = peer.call(f"cargo-{checker}", workspace=True, **going, **targets)
    # Cargo replays warnings in the format of the run that compiled them.
    for source in root.glob("src/lib.rs"):
        source.touch()
    texts["cargo, short format"] = shell([*cargo, "--message-format=short", *flags], root).stderr
    return texts


def run() -> None:
    tallies: dict[str, list[list[float]]] = {}
    for scenario in json.loads(Path(__file__).with_name("scenarios.json").read_text()):
        root = subjects.published(scenario["crate"], scenario["version"])
        for edit in scenario["edits"]:
            replace(root / edit["file"], edit["old"], edit["new"])
        cargo = ["cargo", scenario["checker"], "--workspace", "--keep-going", "--message-format=json"]
        places, words = error_places(shell([*cargo, *scenario["cargo_args"]], root).stdout), scenario["must_mention"]
        texts = outputs(scenario, root)
        for tool, text in texts.items():
            size, plain = len(text.encode()), re.sub("[«»]", "", text)
            kept = [len(places & places_named(text)), len(places), sum(word in plain for word in words), len(words)]
            tallies.setdefault(tool, []).append([size, *tokens([text]), *kept, size / len(texts["cargo"].encode())])

    def row(tool: str) -> list[object]:
        size, token_count, places_kept, places, words_kept, words, _ = map(sum, zip(*tallies[tool], strict=True))
        share = statistics.median(tally[-1] for tally in tallies[tool])
        return [
            tool,
            f"{size:,}",
            f"{token_count:,}",
            f"{share:.2f}",
            f"{places_kept}/{places}",
            f"{words_kept}/{words}",
        ]

    table(["", "bytes", "tokens", "median × cargo", "error lines kept", "needed words kept"], map(row, tallies))
