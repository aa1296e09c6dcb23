"""Renames items of published crates and back, and checks each result with plain cargo."""

import json
import random
import re
import sys
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from clients import Json, Mcp
from subjects import DIAG, TARGETS, published, shell

CRATES = [("pico-args", "0.5.0"), ("xmlparser", "0.13.6"), ("semver", "1.0.26"), ("httparse", "1.10.1")]
ITEMS_PER_CRATE = 10
VISIBILITY = r"(?:pub(?:\([\w ]+\))? )?"
FUNCTION = rf"{VISIBILITY}(?:const )?(?:unsafe )?fn (\w+)"
# For each kind: the line that opens the block around it, if it is a member, and its own line.
KINDS = {
    "field": (rf"{VISIBILITY}struct ", rf"    {VISIBILITY}([a-z_]\w*): "),
    "variant": (rf"{VISIBILITY}enum ", r"    ([A-Z]\w*)"),
    "method": (r"impl(?!.* for )", rf"    {FUNCTION}"),
    "trait method": (rf"{VISIBILITY}trait ", rf"    {FUNCTION}"),
    "function": ("", rf"(?!.*fn main\b){FUNCTION}"),
    "type": ("", rf"{VISIBILITY}(?:struct|enum|trait|type) (\w+)"),
    "constant": ("", rf"{VISIBILITY}(?:const|static) ([A-Z]\w*)"),
    "macro": ("", r"macro_rules! (\w+)"),
}


@dataclass(frozen=True)
class Item:
    kind: str
    name: str
    at: str


def items_in(root: Path) -> list[Item]:
    """Finds definitions by their layout, so that the draw owes nothing to the product."""
    found = []
    for file in sorted(root.glob("src/**/*.rs")):
        header = ""
        for number, line in enumerate(file.read_text().splitlines(), 1):
            if re.match(r"[a-z}]", line) and not line.startswith("where"):
                header = line
            for kind, (around, own) in KINDS.items():
                if re.match(around, header) and (match := re.match(own, line)):
                    found.append(Item(kind, match[1], f"{file.relative_to(root)}:{number}:{match.start(1) + 1}"))
    return found


def draw(items: list[Item], dice: random.Random) -> list[Item]:
    """Takes the kinds in turn, so that a rare one is drawn too."""
    pools = [[item for item in items if item.kind == kind] for kind in KINDS]
    for pool in pools:
        dice.shuffle(pool)
    dice.shuffle(pools)
    in_turn = [pool[turn] for turn in range(ITEMS_PER_CRATE) for pool in pools if turn < len(pool)]
    return in_turn[:ITEMS_PER_CRATE]


def new_name(name: str) -> str:
    if name.isupper():
        return f"{name}_RENAMED"
    return f"{name}Renamed" if name[0].isupper() else f"{name}_renamed"


def prepare(crate: str, version: str) -> Path:
    """The crate without its benchmarks, which would take longer to build than all else."""
    root = published(crate, version)
    manifest = root / "Cargo.toml"
    tables = re.split(r"(?m)^(?=\[)", manifest.read_text())
    dropped = ("[[bench]]", "[dev-dependencies.criterion]", "[dev-dependencies.rand]")
    manifest.write_text("".join(table for table in tables if not table.startswith(dropped)))
    for command in (["rm", "-rf", "benches"], ["cargo", "generate-lockfile"], ["git", "add", "--all"]):
        shell(command, root).check_returncode()
    return root


def passes(root: Path) -> bool:
    check = shell(["cargo", "check", "--all-features", *TARGETS], root)
    return check.returncode == 0 and shell(["cargo", "test", "--all-features", "--doc"], root).returncode == 0


def is_restored(root: Path) -> bool:
    return shell(["git", "diff", "--quiet"], root).returncode == 0


def rename(server: Mcp, at: str, name: str) -> Json:
    answer: Json = json.loads(server.call("fix", rename=at, to=name))
    return answer


def try_item(server: Mcp, root: Path, item: Item) -> tuple[str, object]:
    """Returns the verdict, and what the server said besides."""
    new = new_name(item.name)
    answer = rename(server, item.at, new)
    if "fixed" not in answer:
        return "refused", answer
    left = [entry for entry in answer["fixed"].get("skipped", []) if "is left at" in entry["reason"]]
    has_passed = passes(root)
    if not has_passed and not left:
        return "broken in silence", answer
    file = item.at.split(":")[0]
    renamed = next(it for it in items_in(root) if it.name == new and it.at.startswith(file))
    back = rename(server, renamed.at, item.name)
    if not is_restored(root):
        return "not restored", back
    if not has_passed:
        return "fails, and named what it left", left
    return ("passes, and named words that it left" if left else "passes"), left


def run(seed: int = 1) -> None:
    verdicts: Counter[str] = Counter()
    for crate, version in CRATES:
        root = prepare(crate, version)
        if not passes(root):
            sys.exit(f"{crate} does not pass as published")
        with Mcp([DIAG, "mcp", "--wait", "600"], root) as server:
            for item in draw(items_in(root), random.Random(f"{seed} {crate}")):
                start = time.monotonic()
                verdict, details = try_item(server, root, item)
                verdicts[verdict] += 1
                seconds = time.monotonic() - start
                print(crate, item.kind, item.name, item.at, f"{seconds:.0f} s:", verdict, details or "", flush=True)
                shell(["git", "checkout", "--", "."], root).check_returncode()
    for verdict, count in verdicts.most_common():
        print(f"| {verdict} | {count} |")
