"""Fewer test targets: what a name, `--failed-first` and `--affected` save, and whether they miss a failure."""

import json
import random
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import subjects
from clients import Mcp
from figures import Cost, cost, median_cost, table
from subjects import DIAG, Subject, shell

ROUNDS = 3
BUGS_PER_WORKSPACE = 10
GREP = {
    "grep-matcher": "0.1.7",
    "grep-regex": "0.1.13",
    "grep-searcher": "0.1.14",
    "grep-printer": "0.2.2",
    "grep-cli": "0.1.11",
    "globset": "0.4.16",
    "grep": "0.3.2",
}
URL = {
    "url": "2.5.0",
    "idna": "0.5.0",
    "percent-encoding": "2.3.1",
    "form_urlencoded": "1.2.1",
    "data-url": "0.3.1",
}
SWAPS = [(" + ", " - "), (" == ", " != "), (" != ", " == "), (" < ", " >= "), (" && ", " || "), (" || ", " && ")]
CARGO_TEST = ["cargo", "test", "--workspace", "--no-fail-fast"]
FAILING = "\n#[test]\nfn still_fails() { panic!() }\n"


@dataclass
class Work:
    title: str
    subject: Subject
    names: list[str] = field(default_factory=list)
    # As an argument of the MCP tool.
    option: str | None = None


def row(work: Work) -> list[object]:
    root = work.subject.root
    flags = [f"--{work.option.replace('_', '-')}"] if work.option else []
    arguments: dict[str, object] = {"args": ["--", *work.names], **({work.option: True} if work.option else {})}
    nextest = ["cargo", "nextest", "run", "--workspace", "--no-fail-fast", *work.names]
    with Mcp([DIAG, "mcp", "--wait", "600"], root) as mcp:
        ways: list[Callable[[], object]] = [
            lambda: shell([*CARGO_TEST, *work.names], root),
            lambda: shell([DIAG, "test", *work.names, *flags], root),
            lambda: mcp.call("test", **arguments),
            lambda: shell(nextest, root),
        ]
        work.subject.edit()
        shell([DIAG, "test"], root)
        samples: list[list[Cost]] = [[] for _ in ways]
        for _ in range(ROUNDS):
            for way, taken in zip(ways, samples, strict=True):
                work.subject.edit()
                taken.append(cost(way, mcp.process.pid))
    (processor, wall), *others = map(median_cost, samples)
    shares = [f"{own / processor:.2f} / {own_wall / wall:.2f}" for own, own_wall in others]
    if "Summary" not in shell(nextest, root).stderr:
        shares[-1] = "it cannot list the tests"
    return [work.title, f"{processor:.1f} / {wall:.1f}", *shares]


def works() -> Iterator[Work]:
    root = subjects.published("ron", "0.8.1")
    ron = Subject("ron", root, root / "src/parse.rs")
    yield Work("ron, one test by name", ron, ["test_escape_basic"])
    yield Work("ron, all tests", ron)
    with (root / "tests/escape.rs").open("a") as tests:
        tests.write(FAILING)
    yield Work("ron, `--failed-first`", ron, option="failed_first")

    root = subjects.family("grep", GREP)
    yield Work("grep, `--affected`", Subject("grep", root, root / "grep-cli/src/human.rs"), option="affected")

    root = subjects.family("url", URL)
    yield Work("url, `--affected`", Subject("url", root, root / "data-url/src/mime.rs"), option="affected")
    yield Work("url, one test by name", Subject("url", root, root / "percent-encoding/src/lib.rs"), ["test_relative"])
    root = subjects.published("semver", "1.0.26")
    yield Work("semver, one test by name", Subject("semver", root, root / "src/parse.rs"), ["test_caret"])


def run() -> None:
    head = ["after an edit of a body", "`cargo test`, s", "× command line", "× MCP", "× nextest"]
    table(head, map(row, works()))


def failed_in_plain_run(root: Path) -> set[str] | None:
    """`None` if the code does not compile, or a test hangs or crashes."""
    plain = shell(["timeout", "40", *CARGO_TEST], root)
    if plain.returncode not in (0, 101) or "could not compile" in plain.stderr or "signal: " in plain.stderr:
        return None
    lists = re.findall(r"^failures:\n((?:    .+\n)+)", plain.stdout, re.MULTILINE)
    return {name.strip() for names in lists for name in names.splitlines()}


def failed_in_our_run(root: Path, flags: list[str]) -> tuple[set[str], bool]:
    report = json.loads(shell([DIAG, "test", "--full", "--no-limit", *flags], root).stdout)
    failed = {record["in"] for record in report["diagnostics"] if record["level"] == "error" and "in" in record}
    return failed, "tests" in report.get("unchecked", {})


def planted_row(name: str, crates: dict[str, str]) -> list[object]:
    root = subjects.family(name, crates)
    shell([DIAG, "test"], root)
    always_failing = failed_in_plain_run(root) or set()
    places = []
    for file in sorted(root.glob("*/src/**/*.rs")):
        code = file.read_text().split("#[cfg(test)]")[0]
        for old, new in SWAPS:
            places += [(file, it.end(1), old, new) for it in re.finditer(rf'(?m)^([^/"\n]*){re.escape(old)}', code)]
    draw = random.Random(1)
    draw.shuffle(places)
    bugs = failures = 0
    missed, narrowed = [0, 0], [0, 0]
    while bugs < BUGS_PER_WORKSPACE:
        file, offset, old, new = places.pop()
        original = file.read_text()
        file.write_text(original[:offset] + new + original[offset + len(old) :])
        if failed := (failed_in_plain_run(root) or set()) - always_failing:
            bugs, failures = bugs + 1, failures + len(failed)
            word = draw.choice(re.findall(r"[A-Za-z_]{4,}", draw.choice(sorted(failed))))
            runs = [(["--affected"], failed), ([word], {test for test in failed if word in test})]
            for index, (flags, expected) in enumerate(runs):
                found, is_narrow = failed_in_our_run(root, flags)
                missed[index] += len(expected - found)
                narrowed[index] += is_narrow
        file.write_text(original)
    return [name, bugs, failures, narrowed[0], missed[0], narrowed[1], missed[1]]


def run_planted() -> None:
    head = ["workspace", "bugs", "failed tests", "`--affected` narrows", "misses", "a name narrows", "misses"]
    table(head, (planted_row(name, crates) for name, crates in (("grep", GREP), ("url", URL))))
