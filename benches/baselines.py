"""What a baseline costs and finds, and how much the hook says during a refactoring."""

import json
import re
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path

import subjects
from figures import in_turns, spread, table
from size import replace
from subjects import DIAG, shell

PEDANTIC = ["--", "-W", "clippy::pedantic"]
# A new parameter, a renamed function and a changed type, each with its uses, one edit at a time.
REFACTORING = [
    ("src/parse.rs", "fn dot(input: &str, pos: Position)", "fn dot(input: &str, pos: Position, _strict: bool)"),
    ("src/eval.rs", "fn matches_exact(", "fn is_exact("),
    ("src/eval.rs", "Op::Exact | Op::Wildcard => matches_exact(", "Op::Exact | Op::Wildcard => is_exact("),
    ("src/parse.rs", "fn wildcard(input: &str)", "fn wildcard_in(input: &str)"),
    ("src/eval.rs", "Op::GreaterEq => matches_exact(", "Op::GreaterEq => is_exact("),
    ("src/eval.rs", "Op::LessEq => matches_exact(", "Op::LessEq => is_exact("),
    (
        "src/parse.rs",
        "dot(text, pos)?;\n\n        pos = Position::Minor",
        "dot(text, pos, true)?;\n\n        pos = Position::Minor",
    ),
    (
        "src/parse.rs",
        "dot(text, pos)?;\n\n        pos = Position::Patch",
        "dot(text, pos, true)?;\n\n        pos = Position::Patch",
    ),
    ("src/parse.rs", "fn wildcard_in(input: &str)", "fn wildcard(input: &str) /* as before */"),
    ("src/eval.rs", "fn is_exact(", "#[inline]\nfn is_exact("),
]


def reshape(root: Path) -> None:
    """Renames a file, moves two functions, reformats all, and causes three warnings, one on an unchanged line."""
    (root / "src/utf8.rs").rename(root / "src/sequences.rs")
    replace(
        root / "src/lib.rs",
        "pub mod utf8;",
        '#[path = "sequences.rs"]\npub mod utf8;\nmod escapes;\npub use escapes::*;',
    )
    text = (root / "src/lib.rs").read_text()
    start, end = (
        text.index("/// Escapes all regular expression meta"),
        text.index("/// Returns true if the given character has sig"),
    )
    (root / "src/lib.rs").write_text(text[:start].replace("use alloc::string::String;\n", "") + text[end:])
    (root / "src/escapes.rs").write_text(
        "use crate::is_meta_character;\nuse alloc::string::String;\n\n" + text[start:end]
    )
    replace(root / "src/hir/visitor.rs", "stack: vec![]", "stack: Vec::new()")
    with (root / "src/debug.rs").open("a") as file:
        file.write("\nconst _: u8 = { let mut one = 1; one + 1 };\nconst _: u8 = core::mem::size_of::<u64>() as u8;\n")
    (root / "rustfmt.toml").write_text('max_width = 120\nuse_small_heuristics = "Max"\n')
    shell(["cargo", "fmt"], root).check_returncode()


def run_baseline() -> None:
    root = subjects.published("regex-syntax", "0.8.5")
    reshape(root)
    against = [DIAG, "clippy", "--baseline", "HEAD", "--max-diagnostics", "3", *PEDANTIC]
    report = json.loads(shell([DIAG, "clippy", "--baseline", "HEAD", "--full", "--no-limit", *PEDANTIC], root).stdout)
    new = ", ".join(f"{record['code']} at {record['at']}" for record in report["diagnostics"])
    counts = [report["warnings"], report["baseline"]["known"], report["baseline"]["resolved"]]
    table(["warnings", "known", "resolved", "new"], [[*counts, new]])

    subject = subjects.Subject("regex-syntax", root, root / "src/hir/translate.rs")

    def own_time(prepare: Callable[[], object]) -> float:
        """From the log, since one run of cargo differs from the next by more than this."""
        prepare()
        log = shell(["env", "CARGO_DIAG_LOG=info", *against], root).stderr
        return float(re.findall(r"checking the baseline HEAD took ([\d.]+)ms", log)[0])

    def edit_all() -> None:
        for file in (root / "src").rglob("*.rs"):
            file.write_text(f"\n{file.read_text()}")

    states: dict[str, Callable[[], object]] = {"no edit": lambda: None, "one file": subject.edit, "all files": edit_all}
    times = in_turns(12, *(partial(own_time, prepare) for prepare in states.values()))
    table(["edited since the last call", *states], [["a kept baseline adds, ms", *(spread(ms, 1) for ms in times)]])


def hook(root: Path, flags: list[str], event: dict[str, object]) -> str:
    text = json.dumps({**event, "cwd": str(root)})
    out = subprocess.run([DIAG, "hook", *flags], input=text, capture_output=True, text=True, check=True).stdout
    return str(json.loads(out)["hookSpecificOutput"]["additionalContext"]) if out else ""


def hook_row(name: str, flags: list[str], session: dict[str, object]) -> list[object]:
    root = subjects.published("semver", "1.0.26")
    hook(root, flags, {**session, "hook_event_name": "SessionStart", "source": "startup"})
    subjects.wait_for_start_check(root)
    replies = []
    for file, old, new in REFACTORING:
        replace(root / file, old, new)
        event = {**session, "hook_event_name": "PostToolUse", "tool_input": {"file_path": file}}
        replies.append(hook(root, flags, event))
    records = [
        found
        for reply in replies
        for found in set(re.findall(r'"id":"(\w+)","level"|^E\d+ \S+.*?: (.*)', reply, re.MULTILINE))
    ]
    return [name, sum(len(reply.encode()) for reply in replies), len(records), len(records) - len(set(records))]


def run() -> None:
    run_baseline()
    text = ["--format", "text"]
    session: dict[str, object] = {"session_id": "bench"}
    rows = [
        hook_row("text", text, session),
        hook_row("JSON", [], session),
        hook_row("JSON, without the host's id", [], {}),
    ]
    table(["the hook over ten edits", "bytes", "records", "repeated"], rows)
