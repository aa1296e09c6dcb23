"""A real workspace, edited in a crate that most members depend on."""

import json
import statistics
import subprocess
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import subjects
from clients import Json, Lsp, Mcp
from figures import Samples, in_turns, ratios, spread, table
from speed import ROUNDS, after, checked, first_id
from subjects import CARGO_CHECK, DIAG, WORK, Subject, shell

# A round with an edit compiles half of the workspace.
LONG_ROUNDS = 7
SIGNATURE, RENAMED = "pub fn first_byte(", "pub fn first_octet("


def hook(subject: Subject, event: str = "PostToolUse", prefix: tuple[str, ...] = ()) -> str:
    tool = {"tool_name": "Edit", "tool_input": {"file_path": str(subject.file)}}
    sent = {"hook_event_name": event, "session_id": "bench", "source": "startup", "cwd": str(subject.root), **tool}
    reply = subprocess.check_output([*prefix, DIAG, "hook"], input=json.dumps(sent), text=True)
    if event == "SessionStart":
        subjects.wait_for_start_check(subject.root)
    return reply


def row(work: str, ours: Samples, plain: Samples) -> list[object]:
    return [work, f"{statistics.median(plain):,.0f}", f"{statistics.median(ours):,.0f}", spread(ratios(ours, plain), 2)]


def rename(subject: Subject) -> None:
    """Breaks callers in other members, starting from a workspace that the hook has seen pass."""
    file = subject.file.with_name("oid.rs")
    file.write_text(file.read_text().replace(RENAMED, SIGNATURE))
    hook(subject, "SessionStart")
    file.write_text(file.read_text().replace(SIGNATURE, RENAMED))


def compilations(subject: Subject) -> int:
    """Of the edited library, when a hook, an MCP server and a language server ask about one breaking edit."""
    log, wrapper = WORK / "compilations", WORK / "counting-rustc"
    wrapper.write_text(f'#!/bin/sh\necho "$*" >> "{log}"\nexec "$@"\n')
    wrapper.chmod(0o755)
    prefix = ("env", f"RUSTC_WRAPPER={wrapper}")

    def is_error(message: Json) -> bool:
        return any(mark["severity"] == 1 for mark in message.get("params", {}).get("diagnostics", []))

    subject.edit()
    hook(subject, "SessionStart", prefix)
    with (
        Mcp([*prefix, DIAG, "mcp"], subject.root) as server,
        Lsp([*prefix, DIAG, "lsp"], subject.root, subject.file, {}) as editor,
    ):
        editor.until(lambda message: message.get("params", {}).get("value", {}).get("kind") == "end")
        log.write_text("")
        change = {"text": subject.edit(broken=True)}
        editor.send(
            method="textDocument/didChange",
            params={"textDocument": {**editor.document, "version": 1}, "contentChanges": [change]},
        )
        editor.send(method="textDocument/didSave", params={"textDocument": editor.document})
        with ThreadPoolExecutor() as pool:
            told = pool.submit(hook, subject, prefix=prefix)
            checked(server, "failed")
            editor.until(is_error)
            assert "E0308" in told.result()
    file = subject.file.relative_to(subject.root)
    return sum(f" {file} " in line and " --test " not in line for line in log.read_text().splitlines())


def run() -> None:
    subject = subjects.gitoxide()
    cargo: Callable[[], object] = partial(shell, CARGO_CHECK, subject.root)
    ours = partial(shell, [DIAG], subject.root)
    rows: list[list[object]] = []

    def compare(rounds: int, prepare: Callable[[], object], works: dict[str, Callable[[], object]]) -> None:
        plain, *others = in_turns(rounds, *(after(prepare, work) for work in [cargo, *works.values()]))
        rows.extend(row(work, samples, plain) for work, samples in zip(works, others, strict=True))

    subject.edit()
    hook(subject, "SessionStart")
    with Mcp([DIAG, "mcp"], subject.root) as server:
        after_edit: dict[str, Callable[[], object]] = {
            "hook, after an edit of a body": partial(hook, subject),
            "command line, after that edit": ours,
            "MCP, after that edit": partial(checked, server, "ok"),
        }
        compare(LONG_ROUNDS, subject.edit, after_edit)
    compare(ROUNDS, lambda: None, {"command line, with no change": ours})
    compare(
        LONG_ROUNDS // 2,
        partial(rename, subject),
        {"hook, after a rename that breaks other members": partial(hook, subject)},
    )
    compare(LONG_ROUNDS, lambda: None, {"command line, failing, with no change": ours})
    only = partial(shell, [DIAG, "--only", first_id(subject)], subject.root)
    compare(LONG_ROUNDS, lambda: None, {"command line, `--only ID` of that failure": only})
    table([subject.name, "cargo, ms", "ours, ms", "× cargo"], rows)
    shell(["git", "checkout", "."], subject.root).check_returncode()
    print(f"\nHook, MCP server and language server compile a breaking edit {compilations(subject)} time(s).")
