"""Time and memory of `uses` and `rewrite`, against plain cargo after an edit."""

import json
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import subjects
from clients import Mcp, megabytes
from figures import Samples, in_turns, ratios, spread, table
from speed import after
from subjects import CARGO_CHECK, DIAG, Subject, shell

ROUNDS = 7
HEAD = ["cargo, ms", "ours, ms", "× cargo", "our peak MB", "rust-analyzer's peak MB"]


def peaks(process: int) -> tuple[float, float]:
    """Of the process itself, and of the rust-analyzer that it has started, without the compilers."""
    ours = analyzer = 0.0
    # A child may end while it is being looked at.
    with suppress(OSError):
        ours = megabytes(process, "VmHWM")
        for task in Path(f"/proc/{process}/task").iterdir():
            for child in (task / "children").read_text().split():
                if Path(f"/proc/{child}/comm").read_text().strip() == "rust-analyzer":
                    analyzer = megabytes(int(child), "VmHWM")
    return ours, analyzer


def peaks_of_command(command: list[str], cwd: Path) -> tuple[float, float]:
    process = subprocess.Popen(command, cwd=cwd, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    samples = [(0.0, 0.0)]
    while process.poll() is None:
        samples.append(peaks(process.pid))
        time.sleep(0.002)
    return max(ours for ours, _ in samples), max(analyzer for _, analyzer in samples)


def row(work: str, plain: Samples, ours: Samples, memory: tuple[float, float]) -> list[object]:
    times = [f"{statistics.median(samples):,.0f}" for samples in (plain, ours)]
    return [work, *times, spread(ratios(ours, plain), 2), *(f"{peak:.0f}" if peak else "none" for peak in memory)]


def uses_rows(subject: Subject, name: str) -> Iterator[list[object]]:
    """Each measure follows an edit. A cold one starts rust-analyzer, and a warm one asks a server that has it."""
    cargo = partial(shell, CARGO_CHECK, subject.root)
    command = [DIAG, "uses", name]

    def found(answer: str) -> None:
        assert json.loads(answer).get("count"), answer

    def cold() -> None:
        found(shell(command, subject.root).stdout)

    with Mcp([DIAG, "mcp"], subject.root) as server:

        def warm() -> None:
            found(server.call("uses", name=name))

        cargo()
        while "call again" in server.call("uses", name=name):
            pass
        plain, cold_times, warm_times = in_turns(ROUNDS, *(after(subject.edit, work) for work in (cargo, cold, warm)))
        warm_memory = peaks(server.process.pid)
    yield row(f"`uses {name}`, cold", plain, cold_times, peaks_of_command(command, subject.root))
    yield row(f"`uses {name}`, warm over MCP", plain, warm_times, warm_memory)


def rewrite_row(subject: Subject, pattern: str, template: str) -> list[object]:
    """Each measure starts from the checked original. Cargo checks the same change, which git makes for it."""
    root, command = subject.root, [DIAG, "rewrite", pattern, template]
    patch = root / ".git/rewrite.patch"

    def restore() -> None:
        shell(["git", "checkout", "."], root).check_returncode()
        shell([DIAG], root).check_returncode()

    def apply_patch() -> None:
        restore()
        shell(["git", "apply", str(patch)], root).check_returncode()

    def rewrite() -> None:
        report = json.loads(shell(command, root).stdout)
        assert report["status"] == "ok" and report["fixed"]["applied"], report

    restore()
    memory = peaks_of_command(command, root)
    patch.write_text(shell(["git", "diff"], root).stdout)
    plain, ours = in_turns(ROUNDS, after(apply_patch, partial(shell, CARGO_CHECK, root)), after(restore, rewrite))
    return row(f"`rewrite '{pattern}' '{template}'`, with its check", plain, ours, memory)


def run() -> None:
    cases = [
        (subjects.regex_syntax, "Span::new", "Position::new($o, $l, $c)", "Position::new($l, $c, $o)"),
        (subjects.gitoxide, "ObjectId::from_hex", "$id.first_byte()", "$id.first_byte().min(u8::MAX)"),
    ]
    for make, name, pattern, template in cases:
        subject = make()
        table([subject.name, *HEAD], [*uses_rows(subject, name), rewrite_row(subject, pattern, template)])
