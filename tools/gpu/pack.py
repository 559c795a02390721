"""Packs what `tools/dev gpu` needs on a machine with no network.

The launcher and the recorder go as built, since that machine lacks their libraries. What is tied to
its CUDA and its PyTorch goes as source, and is built there.
"""

from __future__ import annotations

import re
import shutil
import subprocess
import tarfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FOLDER = "traindiff-gpu"
SOURCES = [
    "LICENSE",
    "cmake",
    "include",
    "src/commands/doctor/probes",
    "tools/gpu",
    "tools/bench/recording.py",
    "tools/bench/_timed_training.py",
    "workloads/CMakeLists.txt",
    "workloads/libtorch",
    "workloads/jax",
    "docs/internals/gpu.md",
]
BINARIES = (
    "bin/traindiff",
    "bin/device_training",
    "lib/traindiff/libtraindiff.so",
    "lib/traindiff/libtraindiff_preload.so",
    "lib/traindiff/libtraindiff_preload_chance.so",
    "lib/traindiff/libtraindiff_preload_heap.so",
)
# These must be the machine's own, or its Python and PyTorch would get ours.
SYSTEM = re.compile(r"lib(c|m|dl|rt|pthread|stdc\+\+|gcc_s|z)\.so|libtraindiff")


def _libraries(program: Path) -> dict[str, Path]:
    listing = subprocess.check_output(["ldd", program], text=True)
    found = re.findall(r"^\s*(\S+) => (/.*) \(0x", listing, re.MULTILINE)
    return {name: Path(path).resolve() for name, path in found if not SYSTEM.match(name)}


def _licence(path: Path) -> Path | None:
    if not shutil.which("dpkg-query"):
        return None
    query = subprocess.run(["dpkg-query", "-S", path], capture_output=True, text=True)
    licence = Path("/usr/share/doc", query.stdout.split(":")[0], "copyright")
    return licence.resolve() if query.returncode == 0 and licence.exists() else None


def _newest_glibc(binaries: list[Path]) -> str:
    found = [m for path in binaries for m in re.findall(rb"GLIBC_2\.(\d+)", path.read_bytes())]
    return f"2.{max(map(int, found), default=0)}"


def _contents(build: Path) -> dict[str, Path]:
    cache = (build / "CMakeCache.txt").read_text()
    xxhash = Path(re.findall(r"^XXHASH_INCLUDE_DIR:\w+=(.*)", cache, re.MULTILINE)[0], "xxhash.h")
    borrowed = {"xxhash.h": xxhash, **_libraries(build / "bin" / "traindiff")}
    contents = {name: ROOT / name for name in SOURCES}
    contents |= {name: ROOT / "tools/gpu/bundle" / name for name in ("run", "CMakeLists.txt")}
    built = (*BINARIES, "lib/traindiff/agent", "lib/traindiff/digest.ptx")
    contents |= {f"build/{name}": build / name for name in built}
    for name, path in borrowed.items():
        contents[f"third_party/{name}"] = path
        if licence := _licence(path):
            contents[f"third_party/{name}.licence"] = licence
    return contents


def _anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    return None if "__pycache__" in member.name else member


def pack(build: Path, target: Path) -> None:
    contents = _contents(build)
    with target.open("xb") as file:
        try:
            with tarfile.open(fileobj=file, mode="w:gz", compresslevel=6) as archive:
                for name, path in contents.items():
                    archive.add(path, f"{FOLDER}/{name}", filter=_anonymous)
        except BaseException:
            target.unlink()
            raise
    binaries = [build / name for name in BINARIES]
    binaries += _libraries(binaries[0]).values()
    size = target.stat().st_size / 2**20
    print(f"{target}: {size:.1f} MiB, for glibc {_newest_glibc(binaries)} or later")
    print(f"On the GPU machine: tar xf {target.name} && {FOLDER}/run")
