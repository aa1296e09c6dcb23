"""A bug in each of several published crates: what cargo and nextest print, and what we report."""

import json
import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import subjects
from clients import Json
from figures import in_turns, milliseconds, peak_megabytes, spread, table
from size import replace
from subjects import DIAG, WORK, shell

FLOOD = """#[test] fn floods() { print!("{}", "ab\\n".repeat(MEGABYTES * 1_000_000 / 3)); panic!("the end") }"""


@dataclass
class Bug:
    crate: str
    version: str
    libraries: str
    file: str
    old: str
    new: str
    targets: tuple[str, ...] = ()


BUGS = [
    Bug(
        "similar",
        "2.2.1",
        "insta",
        "src/common.rs",
        "*len -= (*len).saturating_sub(n);",
        "*len -= (*len).saturating_sub(n - 1);",
    ),
    Bug(
        "ratatui-core",
        "0.1.2",
        "rstest, pretty_assertions",
        "src/layout/rect.rs",
        "&& self.right() > other.x",
        "&& self.right() >= other.x",
    ),
    Bug(
        "rangemap",
        "1.10.0",
        "proptest",
        "src/map.rs",
        ".last_key_value()",
        ".first_key_value()",
    ),
    Bug(
        "wit-parser",
        "0.264.0",
        "libtest-mimic, anyhow, pretty_assertions",
        "src/ast/lex.rs",
        '"s16" => S16,',
        '"s16" => U16,',
        # Its unit tests do not compile as published.
        ("--test", "all", "--test", "spans"),
    ),
    Bug("ctrlc", "3.4.7", "its own harness", "src/lib.rs", "Err(Error::MultipleHandlers)\n}", "Ok(())\n}"),
]


def named(report: Json) -> set[str]:
    return {record["in"] for record in report["diagnostics"] if "in" in record and record["level"] == "error"}


def agreement(root: Path, flags: list[str], failed: set[str], totals: list[int]) -> str:
    report = json.loads(shell([DIAG, "test", "--full", "--no-limit", *flags], root).stdout)
    ours = [report["tests"][count] for count in ("passed", "failed", "ignored")]
    return "same" if (ours, named(report)) == (totals, failed) else f"{ours}, not {totals}"


def against_nextest(root: Path, targets: list[str]) -> str:
    text = shell(["cargo", "nextest", "run", "--no-fail-fast", *targets], root).stderr
    if "Summary [" not in text:
        return "it cannot list the tests"
    summary, failures = text.split("Summary [")[1].split("\n", 1)
    totals = [sum(map(int, re.findall(rf"(\d+) {word}", summary))) for word in ("passed", "failed", "skipped")]
    return agreement(root, ["--nextest", *targets], set(re.findall(r"FAIL \[.*?\) \S+ (.+)", failures)), totals)


def row(bug: Bug) -> list[object]:
    root = subjects.published(bug.crate, bug.version)
    replace(root / bug.file, bug.old, bug.new)
    targets = list(bug.targets)
    shell(["cargo", "test", "--no-run", *targets], root)
    plain = shell(["cargo", "test", "--no-fail-fast", *targets], root)
    lists = re.findall(r"^failures:\n((?:    .+\n)+)", plain.stdout, re.MULTILINE)
    failed = {name.strip() for names in lists for name in names.splitlines()}
    summaries = re.findall(r"(\d+) passed; (\d+) failed; (\d+) ignored", plain.stdout)
    totals = [sum(map(int, counts)) for counts in zip(*summaries, strict=True)]
    if "--test " in plain.stderr and not failed:
        # A harness of its own prints no totals, and counts as one test.
        failed = set(re.findall(r"panicked at (\S+?):", plain.stderr))
        totals[1] += len(failed)

    theirs = len((plain.stdout + plain.stderr).encode())
    reports = [shell([DIAG, "test", "--format", format, *targets], root).stdout for format in ("json", "text")]
    (WORK / f"{bug.crate}.txt").write_text(reports[1])
    shares = [f"{len(report.encode()) / theirs:.3f}" for report in reports]
    verdicts = [agreement(root, targets, failed, totals), against_nextest(root, targets)]
    return [bug.crate, bug.libraries, totals[1], *verdicts, f"{theirs:,}", *shares]


def flood_row(megabytes: int) -> list[object]:
    root = subjects.package("flood", FLOOD.replace("MEGABYTES", str(megabytes)))
    shell(["cargo", "test", "--no-run"], root)
    commands = [[DIAG, "test", "--lib"], ["sh", "-c", "cargo test --lib > /dev/null"]]
    times = in_turns(3, *(partial(milliseconds, partial(shell, command, root)) for command in commands))
    return [megabytes, *map(spread, times), f"{peak_megabytes(commands[0], root):.0f}"]


def run() -> None:
    head = ["with one bug", "tested with", "failed", "as cargo", "as nextest", "cargo's bytes", "× JSON", "× text"]
    table(head, map(row, BUGS))
    table(["MB of short lines", "ms", "cargo's ms", "peak MB"], map(flood_row, (10, 100)))
