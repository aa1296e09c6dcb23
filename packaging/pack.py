"""Packs a built program with its manual and licences, and writes the archive's checksum.

Usage: pack.py PLATFORM PROGRAM FOLDER, from the root of the checkout.
"""

import hashlib
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

LICENCE_NAMES = ("licen", "copying", "copyright", "notice", "unlicense")
MUSL_LICENCE = Path("/usr/share/doc/musl/copyright")
RULE = f"\n\n{'-' * 80}\n\n"


def output(*words: str) -> str:
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout


def licence_files(folder: Path) -> list[Path]:
    named = [path for path in folder.iterdir() if path.name.lower().startswith(LICENCE_NAMES)]
    return sorted(file for path in named for file in [path, *path.glob("*")] if file.is_file())


def crate_licences(platform: str) -> str:
    """Each text stands once, after the crates that have it."""
    tree = output("cargo", "tree", "--locked", "--edges=normal", "--prefix=none", f"--target={platform}")
    used = {tuple(line.split()[:2]) for line in tree.splitlines()}
    metadata = json.loads(output("cargo", "metadata", "--locked", "--format-version=1"))
    crates_by_text: dict[str, list[str]] = {}
    for crate in metadata["packages"]:
        if crate["source"] is None or (crate["name"], f"v{crate['version']}") not in used:
            continue
        files = licence_files(Path(crate["manifest_path"]).parent)
        texts = [file.read_text(encoding="utf-8", errors="replace").strip() for file in files]
        authors = ", ".join(crate["authors"]) or crate["repository"]
        for text in texts or [f"Published without a licence file by: {authors}"]:
            crates_by_text.setdefault(text, []).append(f"{crate['name']} {crate['version']} ({crate['license']})")
    return RULE.join("\n".join([*crates, "", text]) for text, crates in crates_by_text.items()) + "\n"


def fill(folder: Path, platform: str, program: Path) -> None:
    shutil.copytree("docs", folder / "docs")
    for file in [str(program), "README.md", "LICENSE-MIT", "LICENSE-APACHE"]:
        shutil.copy(file, folder)
    licences = folder / "licences"
    licences.mkdir()
    (licences / "crates.txt").write_text(crate_licences(platform), encoding="utf-8")
    sysroot = Path(output("rustc", "--print=sysroot").strip())
    shutil.copy(sysroot / "share/doc/rust/COPYRIGHT-library.html", licences / "rust.html")
    if platform.endswith("musl"):
        shutil.copy(MUSL_LICENCE, licences / "musl.txt")


def pack(platform: str, program: Path, destination: Path) -> Path:
    name = f"cargo-diag-{platform}"
    kind = "zip" if "windows" in platform else "gztar"
    with tempfile.TemporaryDirectory() as scratch:
        fill(Path(scratch, name), platform, program)
        archive = Path(shutil.make_archive(str(destination.resolve() / name), kind, scratch, name))
    checksum = hashlib.sha256(archive.read_bytes()).hexdigest()
    Path(f"{archive}.sha256").write_bytes(f"{checksum}  {archive.name}\n".encode())
    return archive


if len(sys.argv) != 4:
    sys.exit(__doc__)
print(pack(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])))
