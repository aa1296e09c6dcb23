"""The static program of a release archive against the usual build."""

import platform
import shutil
import subprocess
from collections.abc import Callable
from functools import partial

import subjects
from figures import in_turns, ratios, spread, table
from speed import after
from subjects import DIAG, WORK, Subject, shell

NAME = f"{platform.machine()}-unknown-linux-musl"


def row(subject: Subject, static: str) -> list[object]:
    states: list[Callable[[], object]] = [subject.edit, partial(subject.edit, broken=True)]
    cells: list[object] = []
    for prepare in states:
        prepare()
        assert shell([static], subject.root).stdout == shell([DIAG], subject.root).stdout
        checks = (partial(shell, [program], subject.root) for program in (static, DIAG))
        ours, usual = in_turns(30, *(after(prepare, check) for check in checks))
        cells.append(spread(ratios(ours, usual), 2))
    return [subject.name, *cells]


def run() -> None:
    archive = subprocess.run(["scripts/package", NAME], check=True, stdout=subprocess.PIPE, text=True).stdout.strip()
    shutil.unpack_archive(archive, WORK)
    static = str(WORK / f"cargo-diag-{NAME}/cargo-diag")
    projects = (make() for make in (subjects.small, subjects.regex_syntax, subjects.workspace))
    table(["static ÷ usual", "after an edit", "after a breaking edit"], (row(project, static) for project in projects))
