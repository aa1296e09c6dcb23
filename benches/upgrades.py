"""The first report after a published crate's dependency is raised across a breaking release."""

import json
import re
from pathlib import Path

import subjects
from everyday import has_words
from figures import table
from subjects import DIAG, shell


def raised(crate: str, version: str, requirements: dict[str, str]) -> Path:
    root = subjects.published(crate, version)
    manifest = root / "Cargo.toml"
    tables = re.split(r"(?m)^(?=\[)", manifest.read_text())
    for index, text in enumerate(tables):
        key = re.match(r"\[.*dependencies\.([\w-]+)\]", text)
        if key and key[1] in requirements:
            tables[index] = re.sub(r'(?m)^version = ".*"', f'version = "{requirements[key[1]]}"', text)
    manifest.write_text("".join(tables))
    shell(["cargo", "fetch"], root).check_returncode()
    return root


def measure(file: Path) -> int:
    """Prints the table, and returns how many causes cargo-diag has told."""
    cases = json.loads(file.read_bytes())
    tools = ["cargo-diag, text", "cargo"]
    told, sizes, needed = dict.fromkeys(tools, 0), dict.fromkeys(tools, 0), 0
    for case in cases:
        root = raised(case["crate"], case["version"], case["raise"])
        ours = shell([DIAG, "--lib", "--format", "text"], root).stdout
        theirs = shell(["cargo", "check", "--quiet", "--lib"], root).stderr
        causes = [words for words in case["causes"] if words]
        needed += len(causes)
        for tool, text in zip(tools, [ours, theirs], strict=True):
            told[tool] += sum(has_words(text, words) for words in causes)
            sizes[tool] += len(text.encode())
    heads = [f"{len(cases)} upgrades of `{file.name}`", f"told, of {needed} causes", "bytes"]
    table(heads, ([tool, told[tool], f"{sizes[tool]:,}"] for tool in tools))
    return told[tools[0]]


def run() -> None:
    for name in ("upgrades.json", "upgrades-2.json"):
        measure(Path(__file__).parent / name)
