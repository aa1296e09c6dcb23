"""Large inputs and long lives."""

from functools import partial
from pathlib import Path

import subjects
from clients import Mcp, megabytes
from figures import in_turns, milliseconds, peak_megabytes, spread, table
from subjects import DIAG, WORK, shell

MB = 1 << 20


def pedantic_stream() -> str:
    """About 5 MB of real output."""
    clippy = ["cargo", "clippy", "--all-targets", "--keep-going", "--message-format=json"]
    return shell([*clippy, "--", "-W", "clippy::pedantic"], subjects.published("bytes", "1.10.1")).stdout


def merge_row(name: str, files: list[Path], rounds: int) -> list[object]:
    ours, jq = [DIAG, "--from", *map(str, files)], ["jq", "-c", ".reason", *map(str, files)]
    times = in_turns(rounds, *(partial(milliseconds, partial(shell, command, WORK)) for command in (ours, jq)))
    size = sum(file.stat().st_size for file in files) / MB
    return [name, f"{size:.0f}", *map(spread, times), f"{peak_megabytes(ours, WORK):.0f}"]


def run() -> None:
    stream, folder = pedantic_stream(), WORK / "streams"
    folder.mkdir(exist_ok=True)
    (folder / "one.json").write_text(stream * (100 * MB // len(stream) + 1))
    rows = [merge_row("one file", [folder / "one.json"], 5)]
    for name, projects in [("100 streams of one project", 1), ("100 streams of 100 projects", 100)]:
        files = [folder / f"{index}.json" for index in range(100)]
        for index, file in enumerate(files):
            renamed = stream.replace('"file_name":"', f'"file_name":"p{index % projects}/')
            file.write_text(renamed * (5 * MB // len(stream) + 1))
        rows.append(merge_row(name, files, 3))
    for count in (1_000, 10_000):
        root = subjects.package("flood", "".join(f"pub fn f{n}() {{ missing_{n}(); }}\n" for n in range(count)))
        (folder / "flood.json").write_text(shell(["cargo", "check", "--message-format=json"], root).stdout)
        rows.append(merge_row(f"{count:,} distinct errors", [folder / "flood.json"], 7))
    table(["`--from`", "MB of JSON", "ms", "`jq -c .reason`, ms", "peak MB"], rows)

    subject = subjects.Subject("tiny", root := subjects.package("tiny", ""), root / "src/lib.rs")
    with Mcp([DIAG, "mcp"], root) as server:
        process, rows = server.process.pid, []
        for call in range(1, 1_001):
            if call % 10 == 0:
                subject.edit(broken=call % 50 == 0)
            server.call("check")
            if call in (100, 500, 1_000):
                rows.append(
                    [call, f"{megabytes(process, 'VmRSS'):.1f}", len(list(Path(f"/proc/{process}/fd").iterdir()))]
                )
    table(["MCP calls", "resident MB", "open files"], rows)
