"""Compiles the digest kernel to the PTX that is kept in the source tree.

Its first lines hold a checksum of its sources and of itself, so that any machine can tell whether
it is stale. A machine with the nvcc that wrote it also compiles it again.
"""

from __future__ import annotations

import hashlib
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from generate.schema import NOTICE, ROOT

SOURCE = "src/cuda/module/digest.cu"
PATH = "src/cuda/module/digest.ptx"
# nvcc declares its own version and oldest device, which older drivers would refuse. The kernel
# needs nothing newer than these, and ptxas is asked to confirm that.
_DECLARED = {"version": "6.3", "target": "sm_70"}


def _sources(path: Path) -> list[Path]:
    included = re.findall(r'^#include "(.*)"', path.read_text(), re.MULTILINE)
    return [path, *(each for name in included for each in _sources(ROOT / "src" / name))]


def _sealed(code: str) -> str:
    content = "".join(path.read_text() for path in _sources(ROOT / SOURCE)) + code
    checksum = hashlib.sha256(content.encode()).hexdigest()
    return f"// {NOTICE.format(SOURCE)}\n// With its sources: {checksum}\n{code}"


def _compiler() -> str:
    """As PTX names it, or ""."""
    if not shutil.which("nvcc"):
        return ""
    version = subprocess.check_output(["nvcc", "--version"], text=True)
    return next(line for line in version.splitlines() if "release" in line)


def _compiled() -> str:
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "digest.ptx")
        options = ["-std=c++17", "-O2", "-arch=compute_75", "-Isrc", "--ptx", "-o", str(output)]
        subprocess.run(["nvcc", *options, SOURCE], cwd=ROOT, check=True)
        code = output.read_text()
        for directive, value in _DECLARED.items():
            code = re.sub(rf"^\.{directive} .*", f".{directive} {value}", code, flags=re.MULTILINE)
        # The names of internal functions hold a hash of the source's whole path.
        code = re.sub(r"\w{8}_9_digest_cu_\w{8}", "00000000_9_digest_cu_00000000", code)
        output.write_text(code)
        subprocess.run(["ptxas", "-arch=sm_75", output, "-o", f"{output}.cubin"], check=True)
    return code


def _text() -> str:
    kept = (ROOT / PATH).read_text()
    code = "".join(kept.splitlines(keepends=True)[2:])
    is_fresh, compiler = kept == _sealed(code), _compiler()
    if is_fresh and not (compiler and compiler in code):
        return kept
    if not compiler:
        raise SystemExit(f"{PATH} does not match its sources; run `tools/dev format` with nvcc")
    return _sealed(_compiled())


def files() -> dict[str, str]:
    return {PATH: _text()}
