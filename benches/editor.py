"""The language server against rust-analyzer alone."""

import json
import os
import shutil
import time
from functools import partial

import subjects
from clients import Json, Lsp, processor_ticks
from figures import in_turns, milliseconds, ratios, spread, table
from subjects import DIAG, Subject, shell

ANALYZER = os.environ["CARGO_DIAG_ANALYZER"]
PAUSE_MS = 300
MOVED = "\nfn _moved#(s: String) { drop(s); drop(s); }\n"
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


def typed_error(server: Lsp, subject: Subject) -> float:
    """From the end of the pause to the mark."""

    def has_error(message: Json) -> bool:
        return message.get("method") == "textDocument/publishDiagnostics" and '"E0382"' in json.dumps(message)

    server.last_id += 1
    change = {"textDocument": {**server.document, "version": server.last_id}}
    text = subject.file.read_text() + MOVED.replace("#", str(server.last_id))
    start = time.perf_counter()
    server.send(method="textDocument/didChange", params={**change, "contentChanges": [{"text": text}]})
    server.until(has_error)
    taken = (time.perf_counter() - start) * 1000
    server.until(is_check_end)
    return taken - PAUSE_MS


def saved_error(subject: Subject, original: str) -> float:
    subject.file.write_text(original + MOVED.replace("#", str(time.time_ns())))
    return milliseconds(lambda: shell(["cargo", "check", "--lib"], subject.root))


def run_live() -> None:
    ours, theirs = twins()
    shell(["cargo", "check", "--lib"], theirs.root)
    with Lsp([DIAG, "lsp"], ours.root, ours.file, {"live": True}) as server:
        server.until(is_check_end)
        # Both sides then have what a passing check leaves for the next.
        change = {"textDocument": {**server.document, "version": 1}}
        text = ours.file.read_text() + "\nfn _passes() {}\n"
        server.send(method="textDocument/didChange", params={**change, "contentChanges": [{"text": text}]})
        server.until(is_check_end)
        measures = partial(typed_error, server, ours), partial(saved_error, theirs, theirs.file.read_text())
        marked, cargo = in_turns(20, *measures)
        time.sleep(1)
        before = processor_ticks(server.process.pid)
        time.sleep(10)
        idle = processor_ticks(server.process.pid) - before
    head = ["pause to mark, ms", "`cargo check --lib`, ms", "ratio", "processor ticks in 10 idle seconds"]
    table(head, [[spread(marked), spread(cargo), spread(ratios(marked, cargo), 2), idle]])


def twins() -> tuple[Subject, Subject]:
    ours = subjects.regex_syntax()
    # Each server would check the other's edits too, so each has a copy of its own.
    twin = ours.root.with_name("twin")
    shutil.rmtree(twin, ignore_errors=True)
    shutil.copytree(ours.root, twin)
    return ours, Subject(ours.name, twin, twin / ours.file.relative_to(ours.root))


def run() -> None:
    ours, theirs = twins()
    # rust-analyzer's own analysis would compete with its cargo for the processor.
    only_cargo = {**QUIET, "diagnostics": {"enable": False}}
    with (
        Lsp([DIAG, "lsp"], ours.root, ours.file, {}) as server,
        Lsp([ANALYZER], theirs.root, theirs.file, only_cargo) as analyzer,
    ):
        server.until(is_check_end)
        analyzer.until(is_check_end)
        marks = in_turns(12, partial(first_mark, server, ours), partial(first_mark, analyzer, theirs))

    with (
        Lsp([DIAG, "lsp", "--analyzer"], ours.root, ours.file, QUIET) as bridge,
        Lsp([ANALYZER], theirs.root, theirs.file, {**QUIET, "checkOnSave": False}) as analyzer,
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
