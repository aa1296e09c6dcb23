"""`--cfgs touched` against cargo-hack, and `ready` against its commands run by hand."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

import subjects
from figures import in_turns, milliseconds, ratios, spread, table
from subjects import DIAG, WORK, shell

HACK = [str(WORK / "peers/bin/cargo-hack"), "hack", "check", "--each-feature", "--print-command-list"]
VERSIONS = {"log": "0.4.35", "chrono": "0.4.46", "indexmap": "2.15.0", "tempfile": "3.27.0"}


@dataclass
class Change:
    crate: str
    what: str
    files: str
    old: str
    new: str


CHANGES = [
    Change("log", "a body in a gated module", "src/kv/key.rs", "Borrowed(key),", "Borrowed(key.len()),"),
    Change("log", "a static is renamed", "src/lib.rs", "LOG_LEVEL_NAMES", "LEVEL_NAMES"),
    Change(
        "chrono",
        "a function is renamed",
        "src/format/formatting.rs src/format/mod.rs src/datetime/mod.rs",
        "write_rfc3339",
        "write_timestamp",
    ),
    Change("chrono", "`std` in place of `core`", "src/month.rs", "use core::fmt;", "use std::fmt;"),
    Change("indexmap", "a call in a gated module", "src/rayon/map.rs", "self.as_entries(),", "self.entries(),"),
    Change("indexmap", "a bound is dropped", "src/borsh.rs", "K: BorshSerialize,", ""),
    Change(
        "tempfile",
        "a function that Windows calls",
        "src/util.rs src/lib.rs src/file/imp/unix.rs",
        "create_helper",
        "retry",
    ),
]

FLAWS = """
/// See [`nowhere`].
pub fn flawed() -> u32 {
    return  1;
}

#[test]
fn fails() {
    assert_eq!(flawed(), 2);
}
"""
BY_HAND = [
    "fmt --all --check",
    "clippy --workspace --lib --bins --tests --examples",
    "clippy --lib --no-default-features",
    "doc --workspace --no-deps",
    "test --workspace --no-fail-fast",
    "deny check bans",
]


def touched(change: Change) -> list[object]:
    root = subjects.published(change.crate, VERSIONS[change.crate])
    for name in change.files.split():
        text = (root / name).read_text()
        assert change.old in text, name
        (root / name).write_text(text.replace(change.old, change.new))
    plain = json.loads(shell([DIAG], root).stdout)
    assert plain["status"] == "ok", plain
    report = json.loads(shell([DIAG, "--cfgs", "touched"], root).stdout)
    errors = [record for record in report["diagnostics"] if record["level"] == "error"]
    runs = sum(step["status"] != "skipped" for step in report["steps"])
    found = f"`{errors[0]['under'][0]}`" if errors else "missed"
    return [change.crate, change.what, found, runs, len(shell(HACK, root).stdout.splitlines())]


def ready(subject: subjects.Subject) -> list[object]:
    root = subject.root
    shell(["cargo", "fmt", "--all"], root)
    (root / "deny.toml").write_text("[bans]\n")
    passing = shell([DIAG, "ready", "--format", "text", "--baseline", "HEAD"], root).stdout
    assert passing.startswith("ok"), passing
    package = Path(str(subject.file).split("/src/")[0])
    with (package / "src/lib.rs").open("a") as library:
        library.write(FLAWS)
    banned = json.loads(shell(["cargo", "metadata", "--format-version=1"], root).stdout)["packages"][0]["name"]
    (root / "deny.toml").write_text(f'[bans]\ndeny = ["{banned}"]\n')
    report = json.loads(shell([DIAG, "ready", "--no-limit"], root).stdout)
    codes = {record.get("code") for record in report["diagnostics"]}
    wanted = {"fmt", "clippy::needless_return", "rustdoc::broken_intra_doc_links", "test", "deny::banned"}
    commands = [command for command in BY_HAND if "--no-default" not in command or len(report["steps"]) > 5]

    def ours() -> float:
        subject.edit()
        return milliseconds(lambda: shell([DIAG, "ready"], root))

    def by_hand() -> float:
        subject.edit()
        return milliseconds(lambda: [shell(["cargo", *command.split()], root) for command in commands])

    our_times, their_times = in_turns(20, ours, by_hand)
    ratio = spread(ratios(our_times, their_times), 2)
    return [subject.name, f"{len(wanted & codes)} of 5", spread(their_times), ratio, len(passing.encode())]


def run_cfgs() -> None:
    os.environ["CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_RUSTFLAGS"] = f"--sysroot {os.environ['WINDOWS_SYSROOT']}"
    table(["crate", "change", "found under", "our runs", "cargo-hack's"], map(touched, CHANGES))


def run_ready() -> None:
    projects = (make() for make in (subjects.small, subjects.workspace))
    table(["project", "found", "by hand, ms", "`ready` ÷ by hand", "a pass, bytes"], map(ready, projects))
