"""Runs clang-tidy on the project's sources, skipping those that passed before unchanged.

Nearly all of its time goes to library headers, so the sources of one folder are read as one text.
A group that fails is halved until single files are left, and only those are reported.
"""

from __future__ import annotations

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LARGEST_GROUP = 10
# A macro would change the files after it, and they could hide an unused using-declaration.
REACHES_OTHER_FILES = re.compile(r"^(#\s*define|using [\w:]+;|int main\()", re.MULTILINE)


@dataclass(frozen=True)
class Source:
    path: Path
    options: tuple[str, ...]
    stamp: Path


def compiler_options(entry: dict[str, str]) -> tuple[str, ...]:
    """Without the output, the source, and GCC's precompiled header, which clang cannot read."""
    options = []
    words = iter(shlex.split(entry["command"])[1:])
    for word in words:
        if word in ("-o", "-c", "-include"):
            next(words)
        else:
            options.append(word)
    return tuple(options)


def fingerprint(entry: dict[str, str], salt: bytes) -> str:
    """Covers the compiler flags, the source and every project header that it includes."""
    compiler = shlex.split(entry["command"])[0]
    listing = subprocess.run(
        [compiler, *compiler_options(entry), "-MM", entry["file"]],
        cwd=entry["directory"],
        capture_output=True,
        text=True,
        check=True,
    ).stdout
    digest = hashlib.sha256(salt + entry["command"].replace(str(ROOT), "").encode())
    for name in shlex.split(listing.replace("\\\n", " "))[1:]:
        digest.update((Path(entry["directory"]) / name).read_bytes())
    return digest.hexdigest()


def grouped(sources: list[Source]) -> list[list[Source]]:
    alike = defaultdict(list)
    for source in sources:
        alone = REACHES_OTHER_FILES.search(source.path.read_text())
        place = source.path if alone else source.path.parent
        alike[place, source.path.suffix, source.options].append(source)
    groups = []
    for members in alike.values():
        count = -(-len(members) // LARGEST_GROUP)
        groups += [members[start::count] for start in range(count)]
    return sorted(groups, key=len, reverse=True)


def run_tidy(path: Path, *options: str) -> subprocess.CompletedProcess[str]:
    command = ["clang-tidy", "--quiet", f"--config-file={ROOT / '.clang-tidy'}", str(path)]
    return subprocess.run([*command, "--", *options, "-w"], capture_output=True, text=True)


def count_faulty(group: list[Source]) -> int:
    first = group[0]
    if len(group) == 1:
        result = run_tidy(first.path, *first.options)
    else:
        with tempfile.TemporaryDirectory() as folder:
            joined = Path(folder) / first.path.name
            joined.write_bytes(b"\n".join(source.path.read_bytes() for source in group))
            result = run_tidy(joined, *first.options, f"-iquote{first.path.parent}")
    if result.returncode == 0:
        for source in group:
            source.stamp.touch()
        return 0
    if len(group) == 1:
        print(result.stdout or result.stderr, flush=True)
        return 1
    half = len(group) // 2
    return count_faulty(group[:half]) + count_faulty(group[half:])


def main(build: Path, cache: Path, filters: list[str]) -> int:
    cache.mkdir(parents=True, exist_ok=True)
    salt = subprocess.check_output(["clang-tidy", "--version"]).split(b"Host CPU")[0]
    salt += (ROOT / ".clang-tidy").read_bytes()
    entries = {
        entry["file"]: entry
        for entry in json.loads((build / "compile_commands.json").read_text())
        if build not in Path(entry["file"]).parents
        and (not filters or any(text in entry["file"] for text in filters))
    }

    def describe(entry: dict[str, str]) -> Source:
        stamp = cache / fingerprint(entry, salt)
        return Source(Path(entry["file"]), compiler_options(entry), stamp)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        sources = list(pool.map(describe, entries.values()))
        unchecked = [source for source in sources if not source.stamp.exists()]
        faulty = sum(pool.map(count_faulty, grouped(unchecked)))
    print(f"clang-tidy: {len(sources) - faulty} of {len(sources)} files are clean")
    return 1 if faulty else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]), sys.argv[3:]))
