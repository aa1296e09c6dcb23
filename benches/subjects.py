"""The projects that are measured: published crates at pinned versions, a workspace made of some, and a generated one."""

import itertools
import json
import os
import re
import shutil
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

WORK = Path(os.environ["BENCH_DIR"])
DIAG = os.environ["CARGO_DIAG_BIN"]
MCP_PEER = str(WORK / "peers/bin/rust-mcp-server")
TERSE = str(WORK / "peers/bin/cargo-terse")
TARGETS = ["--lib", "--bins", "--tests", "--examples"]
CARGO_CHECK = ["cargo", "check", "--workspace", "--keep-going", "--locked", *TARGETS]
MEMBERS = 50

_edits = itertools.count()


def shell(command: list[str], cwd: Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)


@dataclass
class Subject:
    name: str
    root: Path
    file: Path

    def edit(self, *, broken: bool = False) -> str:
        """Ends the file with a function that no earlier edit had, and returns the new text."""
        original = self.file.read_text().split("\nfn _edited")[0]
        text = f"{original}\nfn _edited() -> u32 {{ {next(_edits)}{'.5' if broken else ''} }}\n"
        self.file.write_text(text)
        return text


def _commit(root: Path) -> None:
    (root / ".gitignore").write_text("target\n")
    identity = ["-c", "user.name=bench", "-c", "user.email=bench@example.invalid"]
    for step in (["cargo", "fetch"], ["git", "init"], ["git", "add", "."], ["git", *identity, "commit", "-m", "start"]):
        shell(step, root).check_returncode()


def _emptied(name: str) -> Path:
    root = WORK / "trees" / name
    shutil.rmtree(root, ignore_errors=True)
    root.mkdir(parents=True)
    return root


def _downloaded(crate: str, version: str) -> Path:
    shell(["cargo", "info", f"{crate}@{version}"], WORK).check_returncode()
    cargo_home = Path(os.environ.get("CARGO_HOME", Path.home() / ".cargo"))
    return next(cargo_home.glob(f"registry/src/*/{crate}-{version}"))


def published(crate: str, version: str) -> Path:
    """A fresh git repository with the crate's source."""
    root = _emptied(crate)
    shutil.copytree(_downloaded(crate, version), root, copy_function=shutil.copyfile, dirs_exist_ok=True)
    with (root / "Cargo.toml").open("a") as manifest:
        manifest.write("\n[workspace]\n")
    _commit(root)
    return root


def family(name: str, crates: dict[str, str]) -> Path:
    """A fresh git repository in which published crates are the members, and use each other."""
    root = _emptied(name)
    for crate, version in crates.items():
        unwanted = shutil.ignore_patterns("Cargo.lock")
        shutil.copytree(_downloaded(crate, version), root / crate, copy_function=shutil.copyfile, ignore=unwanted)
    patches = "".join(f'{crate}.path = "{crate}"\n' for crate in crates)
    members = json.dumps(list(crates))
    (root / "Cargo.toml").write_text(f'[workspace]\nresolver = "2"\nmembers = {members}\n[patch.crates-io]\n{patches}')
    _commit(root)
    return root


def package(name: str, source: str) -> Path:
    root = _emptied(name)
    _write_package(root, name, source, "")
    _commit(root)
    return root


def _write_package(root: Path, name: str, source: str, dependencies: str) -> None:
    (root / "src").mkdir(parents=True)
    (root / "src/lib.rs").write_text(source)
    (root / "Cargo.toml").write_text(f'[package]\nname = "{name}"\nedition = "2021"\n[dependencies]\n{dependencies}')


def workspace() -> Subject:
    """Members in a binary tree of dependencies. The edited one has six that depend on it."""
    root = _emptied("workspace")
    (root / "Cargo.toml").write_text('[workspace]\nmembers = ["m*"]\nresolver = "2"\n')
    source = "".join(f"pub fn f{n}(v: &[u32]) -> u32 {{ v.iter().map(|x| x + {n}).sum() }}\n" for n in range(40))
    for member in range(MEMBERS):
        parent = f"m{(member - 1) // 2}"
        _write_package(root / f"m{member}", f"m{member}", source, f'{parent}.path = "../{parent}"\n' if member else "")
    _commit(root)
    return Subject(f"{MEMBERS} members", root, root / "m7/src/lib.rs")


def small() -> Subject:
    root = published("semver", "1.0.26")
    return Subject("semver", root, root / "src/parse.rs")


def regex_syntax() -> Subject:
    root = published("regex-syntax", "0.8.5")
    return Subject("regex-syntax", root, root / "src/hir/mod.rs")


def gitoxide() -> Subject:
    """Gix and the crates of its family that it needs, as the members of one workspace. Most depend on the edited one."""
    user = _emptied("gix-user")
    _write_package(user, "gix-user", "", 'gix = "=0.73.0"\n[workspace]\n')
    packages = json.loads(shell(["cargo", "metadata", "--format-version=1"], user).stdout)["packages"]
    root = _emptied("gitoxide")
    members = {p["name"]: Path(p["manifest_path"]).parent for p in packages if p["source"] and p["name"][:3] == "gix"}
    for name, source in members.items():
        shutil.copytree(source, root / name, copy_function=shutil.copyfile)
        manifest = root / name / "Cargo.toml"
        manifest.write_text(_as_member(manifest.read_text(), set(members)))
    (root / "Cargo.toml").write_text('[workspace]\nmembers = ["gix*"]\nresolver = "3"\n')
    shell(["cargo", "fetch"], root).check_returncode()
    # Some unit tests need helpers that were never published.
    for name in re.findall(r"could not compile `(\S+)` \(lib test\)", shell(CARGO_CHECK, root).stderr):
        manifest = root / name / "Cargo.toml"
        manifest.write_text(manifest.read_text().replace("\ntest = true", "").replace("[lib]", "[lib]\ntest = false"))
    _commit(root)
    shell(CARGO_CHECK, root).check_returncode()
    return Subject(f"gix, {len(members)} members", root, root / "gix-hash/src/lib.rs")


def _as_member(manifest: str, members: set[str]) -> str:
    """A published manifest with paths to the other members, and with no target but its library."""
    tables = re.split(r"(?m)^(?=\[)", manifest)
    kept = [t for t in tables if not re.match(r"\[\[(test|bench|example|bin)\]|\[.*dev-dependencies|\[profile", t)]

    def with_path(header: re.Match[str]) -> str:
        return f'{header[0]}\npath = "../{header[1]}"' if header[1] in members else header[0]

    return re.sub(r"(?m)^\[.*dependencies\.([\w-]+)\]", with_path, "".join(kept))


def wait_for_start_check(root: Path) -> None:
    """The hook's start event leaves its check to a process in the background."""
    search = ["pgrep", "-f", f"internal-hook-worker {root.resolve()} "]
    while subprocess.run(search, stdout=subprocess.DEVNULL, check=False).returncode == 0:
        time.sleep(0.05)
