"""Time and memory of a check, against plain cargo with the same flags and against the peers."""

import json
import os
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import subjects
from clients import Mcp, megabytes
from figures import Samples, chart, in_turns, milliseconds, peak_megabytes, ratios, spread, table
from subjects import CARGO_CHECK, DIAG, MCP_PEER, TARGETS, TERSE, WORK, Subject, shell

ROUNDS = 20
IGNORED_FILES = 50_000
TERSE_CHECK = [TERSE, "terse", "check", "--no-cache", "--workspace", "--keep-going", "--locked", *TARGETS]
Row = tuple[str, Samples, Samples]


def ask_peer(peer: Mcp) -> str:
    return peer.call("cargo-check", workspace=True, keep_going=True, lib=True, bins=True, tests=True, examples=True)


def after(prepare: Callable[[], object], work: Callable[[], object]) -> Callable[[], float]:
    def measure() -> float:
        prepare()
        return milliseconds(work)

    return measure


def checked(server: Mcp, status: str) -> None:
    report = json.loads(server.call("check"))
    assert report["status"] == status, report


def cold_rows(subject: Subject, server: Mcp, peer: Mcp) -> Iterator[Row]:
    cargo = partial(shell, CARGO_CHECK, subject.root)
    states: list[tuple[str, Callable[[], object], str]] = [
        ("after an edit", subject.edit, "ok"),
        ("with no change", lambda: None, "ok"),
        ("after a breaking edit", partial(subject.edit, broken=True), "failed"),
        ("failing, with no change", lambda: None, "failed"),
    ]
    for state, prepare, status in states:
        tools: dict[str, Callable[[], object]] = {
            "MCP": partial(checked, server, status),
            "command line": partial(shell, [DIAG], subject.root),
            "rust-mcp-server": partial(ask_peer, peer),
            "cargo-terse": partial(shell, TERSE_CHECK, subject.root),
        }
        plain, *others = in_turns(ROUNDS, after(prepare, cargo), *(after(prepare, work) for work in tools.values()))
        yield from ((f"{tool}, {state}", samples, plain) for tool, samples in zip(tools, others, strict=True))


def only_row(subject: Subject) -> Row:
    """The code is broken, and a report has named one of its records."""
    only = [DIAG, "--only", first_id(subject)]
    plain, ours = in_turns(ROUNDS, *(after(lambda: None, partial(shell, c, subject.root)) for c in (CARGO_CHECK, only)))
    return "command line, `--only ID` of a failure", ours, plain


def first_id(subject: Subject) -> str:
    return str(json.loads(shell([DIAG], subject.root).stdout)["diagnostics"][0]["id"])


def ignored_row(subject: Subject) -> Row:
    """Half of the files lie in an ignored folder, and half are ignored by their names."""
    subject.edit()
    (subject.root / ".git/info/exclude").write_text("/data\n*.log\n")
    for number in range(IGNORED_FILES // 2):
        for name in (f"data/{number // 100}/{number}.json", f"logs/{number // 1000}/{number}.log"):
            (subject.root / name).parent.mkdir(parents=True, exist_ok=True)
            (subject.root / name).touch()
    # Else the disk is still busy with them during the rounds.
    os.sync()
    plain, ours = in_turns(
        ROUNDS, *(after(lambda: None, partial(shell, c, subject.root)) for c in (CARGO_CHECK, [DIAG]))
    )
    return f"command line, with no change and {IGNORED_FILES:,} ignored files", ours, plain


def watch_rows(subject: Subject) -> Iterator[Row]:
    """Cargo is asked about the same files, so for clean code it has nothing left to do either."""
    subject.edit()
    with Mcp([DIAG, "mcp", "--watch"], subject.root) as server:
        checked(server, "ok")

        def edit_and_wait(*, broken: bool) -> None:
            subject.edit(broken=broken)
            time.sleep(0.2)
            while any(path.read_text() for path in Path(f"/proc/{server.process.pid}/task").glob("*/children")):
                time.sleep(0.1)
            time.sleep(0.1)

        for status, broken in [("ok", False), ("failed", True)]:
            ours: Samples = []
            plain: Samples = []
            for _ in range(ROUNDS):
                edit_and_wait(broken=broken)
                ours.append(milliseconds(partial(checked, server, status)))
                plain.append(milliseconds(partial(shell, CARGO_CHECK, subject.root)))
            yield f"MCP --watch, {'failing' if broken else 'clean'}", ours, plain


def run() -> None:
    results: list[tuple[str, Row]] = []
    memory: list[list[object]] = []
    for subject in (subjects.small(), subjects.regex_syntax(), subjects.workspace()):
        with Mcp([DIAG, "mcp"], subject.root) as server, Mcp([MCP_PEER], subject.root) as peer:
            results += [(subject.name, row) for row in cold_rows(subject, server, peer)]
            results.append((subject.name, only_row(subject)))
            peaks = [peak_megabytes(command, subject.root) for command in (CARGO_CHECK, [DIAG], TERSE_CHECK)]
            peaks += [megabytes(client.process.pid, "VmHWM") for client in (server, peer)]
            memory.append([subject.name, *(f"{peak:.0f}" for peak in peaks)])
        results += [(subject.name, row) for row in watch_rows(subject)]
        results.append((subject.name, ignored_row(subject)))

    by_work: dict[str, list[object]] = {}
    for _, (work, ours, plain) in results:
        by_work.setdefault(work, []).append(f"{spread(ratios(ours, plain), 2)}, of {statistics.median(plain):.0f} ms")
    table(["× cargo", *(str(row[0]) for row in memory)], ([work, *cells] for work, cells in by_work.items()))
    table(["peak MB, own process", "cargo", "command line", "cargo-terse", "MCP", "rust-mcp-server"], memory)
    bars = [
        (work, statistics.median(ratios(ours, plain)), work.startswith(("MCP", "command")))
        for name, (work, ours, plain) in results
        if name == "regex-syntax"
    ]
    chart("Time on regex-syntax, as a multiple of cargo check", bars, WORK / "speed.svg")
    table(["server", "tools/list after start, ms", "its bytes", "idle MB"], map(start_row, ([DIAG, "mcp"], [MCP_PEER])))


def run_edit() -> None:
    """One compilation differs from the next by more than our whole share, so this takes many more pairs."""
    subject = subjects.regex_syntax()
    with Mcp([DIAG, "mcp"], subject.root) as server:
        cargo, ours = (partial(shell, command, subject.root) for command in (CARGO_CHECK, [DIAG]))
        works: list[Callable[[], object]] = [cargo, partial(checked, server, "ok"), ours]
        plain, *others = in_turns(4 * ROUNDS, *(after(subject.edit, work) for work in works))
    table(
        ["regex-syntax, after an edit", "MCP", "command line"],
        [["× cargo", *(spread(ratios(o, plain), 2) for o in others)]],
    )


def start_row(command: list[str]) -> list[object]:
    times: Samples = []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        with Mcp(command, WORK) as server:
            listing = server.request("tools/list", {})
            times.append((time.perf_counter() - start) * 1000)
            idle = megabytes(server.process.pid, "VmRSS")
    return [Path(command[0]).name, spread(times, 1), len(json.dumps(listing, separators=(",", ":"))), f"{idle:.0f}"]
