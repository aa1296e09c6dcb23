"""What the first check of a new worktree costs, and the baseline of the tests after a commit."""

import json
import os
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import subjects
from clients import Mcp
from figures import Cost, cost, median_cost, table
from selection import GREP
from subjects import CARGO_CHECK, DIAG, WORK, shell

ROUNDS = int(os.environ.get("BENCH_ROUNDS", "3"))
COMMIT = ["git", "-c", "user.name=bench", "-c", "user.email=bench@example.invalid", "commit", "-qam", "edit"]


def passing(command: list[str]) -> Callable[[Path], None]:
    return lambda root: shell(command, root).check_returncode()


def over_mcp(tool: str, **arguments: object) -> Callable[[Path], None]:
    def call(root: Path) -> None:
        with Mcp([DIAG, "mcp", "--wait", "3600"], root) as server:
            report = json.loads(server.call(tool, **arguments))
        assert report["status"] == "ok", report

    return call


@contextmanager
def sccache_server() -> Iterator[list[str]]:
    """Gives the prefix of a command that uses it. The server is our child, so its compilers' time counts."""
    socket = WORK / "sccache.socket"
    socket.unlink(missing_ok=True)
    prefix = ["env", f"SCCACHE_DIR={WORK / 'sccache'}", f"SCCACHE_SERVER_UDS={socket}"]
    start = [*prefix, "SCCACHE_START_SERVER=1", "SCCACHE_NO_DAEMON=1", "sccache"]
    with subprocess.Popen(start, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            while not socket.exists():
                assert server.poll() is None, "sccache does not start"
                time.sleep(0.01)
            yield [*prefix, "RUSTC_WRAPPER=sccache"]
        finally:
            shell([*prefix, "sccache", "--stop-server"], WORK)


def with_sccache(root: Path) -> None:
    with sccache_server() as prefix:
        passing([*prefix, *CARGO_CHECK])(root)


def compare(title: str, ways: dict[str, Callable[[Path], None]], prepare: Callable[[], Path]) -> None:
    """Takes the ways in turns, and gives the medians with their ratios to the first way's."""
    costs: dict[str, list[Cost]] = {name: [] for name in ways}
    for _ in range(ROUNDS):
        for name, way in ways.items():
            costs[name].append(cost(partial(way, prepare())))
    medians = {name: median_cost(taken) for name, taken in costs.items()}
    first = next(iter(medians.values()))
    rows: list[list[object]] = [
        [name, f"{cpu:.1f}", f"{cpu / first[0]:.2f}", f"{wall:.1f}", f"{wall / first[1]:.2f}"]
        for name, (cpu, wall) in medians.items()
    ]
    table([title, "processor, s", "÷ cargo", "wall, s", "÷ cargo"], rows)


def new_worktree(main: Path) -> Path:
    new = main.with_name(f"{main.name}-new")
    shutil.rmtree(new, ignore_errors=True)
    passing(["git", "worktree", "add", "-qf", "--detach", str(new)])(main)
    return new


def emptied_worktree(main: Path) -> Path:
    """With this repository's sources emptied, only its dependencies are left to check."""
    root = new_worktree(main)
    for file in [root / "src/lib.rs", root / "src/main.rs", *root.glob("tests/*.rs")]:
        file.write_text("fn main() {}\n")
    return root


def run_worktree() -> None:
    own = WORK / "trees/own"
    shutil.rmtree(own, ignore_errors=True)
    shutil.rmtree(WORK / "sccache", ignore_errors=True)
    passing(["git", "clone", "-q", str(Path.cwd()), str(own)])(WORK)
    ways = {
        "`cargo check`": passing(CARGO_CHECK),
        "`cargo check`, with a full sccache": with_sccache,
        "`cargo diag`": passing([DIAG]),
        "MCP `check`": over_mcp("check"),
    }
    for main in (own, subjects.family("grep", GREP), subjects.published("ron", "0.8.1")):
        with_sccache(main)
        compare(f"a new worktree of {main.name}", ways, partial(new_worktree, main))
    compare("own, the dependencies alone", ways, partial(emptied_worktree, own))


def run_baseline() -> None:
    root = subjects.published("ron", "0.8.1")
    # The tool `test` takes no baseline.
    with (root / "Cargo.toml").open("a") as manifest:
        manifest.write('[workspace.metadata.diag]\nready = [["test"]]\n')
    subject = subjects.Subject("ron", root, root / "src/parse.rs")

    def after_commit() -> Path:
        subject.edit()
        passing(COMMIT)(root)
        subject.edit()
        return root

    against_head = passing([DIAG, "test", "--baseline", "HEAD"])
    against_head(after_commit())
    ways = {
        "`cargo test`": passing(["cargo", "test"]),
        "`cargo diag test --baseline HEAD`": against_head,
        "MCP `ready` with `baseline`": over_mcp("ready", baseline="HEAD"),
    }
    compare("ron, after a commit and an edit", ways, after_commit)
