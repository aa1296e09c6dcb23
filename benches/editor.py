"""The language server against rust-analyzer alone."""

import os
import shutil
import time
from functools import partial

import subjects
from clients import Json, Lsp
from figures import in_turns, milliseconds, spread, table
from subjects import DIAG, Subject

ANALYZER = os.environ["CARGO_DIAG_ANALYZER"]
QUIET = {"cachePriming": {"enable": False}}


def is_quiescent(message: Json) -> bool:
    return message.get("method") == "experimental/serverStatus" and bool(message["params"]["quiescent"])


def is_check_end(message: Json) -> bool:
    params = message.get("params") or {}
    is_progress = message.get("method") == "$/progress"
    return is_progress and "check" in str(params["token"]) and params["value"]["kind"] == "end"


def save(server: Lsp, subject: Subject, *, broken: bool) -> None:
    server.last_id += 1
    change = {"textDocument": {**server.document, "version": server.last_id}}
    text = subject.edit(broken=broken)
    server.send(method="textDocument/didChange", params={**change, "contentChanges": [{"text": text}]})
    server.send(method="textDocument/didSave", params={"textDocument": server.document})


def first_mark(server: Lsp, subject: Subject) -> float:
    def has_error(message: Json) -> bool:
        marks = message["params"]["diagnostics"] if message.get("method") == "textDocument/publishDiagnostics" else []
        return any(mark["source"] == "rustc" and mark.get("code") == "E0308" for mark in marks)

    save(server, subject, broken=False)
    server.until(is_check_end)
    time.sleep(2)
    server.request("bench/drain", {})
    start = time.perf_counter()
    save(server, subject, broken=True)
    server.until(has_error)
    taken = (time.perf_counter() - start) * 1000
    server.until(is_check_end)
    return taken


def run() -> None:
    ours = subjects.regex_syntax()
    # Each server would check the other's edits too, so each has a copy of its own.
    twin = ours.root.with_name("twin")
    shutil.rmtree(twin, ignore_errors=True)
    shutil.copytree(ours.root, twin)
    theirs = Subject(ours.name, twin, twin / ours.file.relative_to(ours.root))

    # rust-analyzer's own analysis would compete with its cargo for the processor.
    only_cargo = {**QUIET, "diagnostics": {"enable": False}}
    with (
        Lsp([DIAG, "lsp"], ours.root, ours.file, {}) as server,
        Lsp([ANALYZER], twin, theirs.file, only_cargo) as analyzer,
    ):
        server.until(is_check_end)
        analyzer.until(is_check_end)
        marks = in_turns(12, partial(first_mark, server, ours), partial(first_mark, analyzer, theirs))

    with (
        Lsp([DIAG, "lsp", "--analyzer"], ours.root, ours.file, QUIET) as bridge,
        Lsp([ANALYZER], twin, theirs.file, {**QUIET, "checkOnSave": False}) as analyzer,
    ):
        bridge.until(is_quiescent)
        analyzer.until(is_quiescent)
        time.sleep(30)
        lines = ours.file.read_text().split("\n")
        line = next(index for index, text in enumerate(lines) if text.startswith("    kind: HirKind"))

        def ask(server: Lsp, method: str) -> float:
            params = {"textDocument": server.document, "position": {"line": line, "character": 12}}
            return milliseconds(lambda: server.request(f"textDocument/{method}", params)["result"][0])

        rows: list[list[object]] = [["first mark after a save", *map(spread, marks)]]
        for method in ("definition", "foldingRange"):
            samples = in_turns(200, partial(ask, bridge, method), partial(ask, analyzer, method))
            rows.append([f"`{method}` request", *(spread(taken, 2) for taken in samples)])
    table(["ms, on regex-syntax", "cargo-diag", "rust-analyzer alone"], rows)
