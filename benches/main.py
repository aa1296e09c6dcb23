"""Runs the chosen parts of the benchmark. Start it through `benches/run`."""

import sys
from collections.abc import Callable

import baselines
import editor
import everyday
import failing_tests
import held_out
import memos
import picture
import readiness
import real_workspace
import refactoring
import renames
import scale
import selection
import size
import speed
import static
import upgrades
import worktrees

PARTS: dict[str, Callable[[], None]] = {
    "speed": speed.run,
    "edit": speed.run_edit,
    "workspace": real_workspace.run,
    "memos": memos.run,
    "editor": editor.run,
    "live": editor.run_live,
    "held-out": held_out.run,
    "everyday": everyday.run,
    "upgrades": upgrades.run,
    "size": size.run,
    "tests": failing_tests.run,
    "selection": selection.run,
    "planted": selection.run_planted,
    "baseline": baselines.run,
    "worktree": worktrees.run_worktree,
    "test-baseline": worktrees.run_baseline,
    "cfgs": readiness.run_cfgs,
    "ready": readiness.run_ready,
    "refactoring": refactoring.run,
    "renames": renames.run,
    "scale": scale.run,
    "static": static.run,
    "picture": picture.run,
}

if unknown := set(sys.argv[1:]) - set(PARTS):
    sys.exit(f"unknown part {min(unknown)}; the parts are {', '.join(PARTS)}")
for name in sys.argv[1:] or PARTS:
    PARTS[name]()
