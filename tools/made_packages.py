"""Wheels and environments of made-up packages, whose releases change a result where we say."""

from __future__ import annotations

import base64
import hashlib
import subprocess
import sys
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path


def make_wheel(
    folder: Path,
    name: str,
    version: str,
    returns: str = "x",
    *,
    needs: Sequence[str] = (),
    preamble: str = "",
    files: Mapping[str, str] | None = None,
    tag: str = "py3-none-any",
) -> Path:
    """Its module has its VERSION, and f(x), which `returns` that."""
    info = f"{name}-{version}.dist-info"
    metadata = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    code = f"{preamble}\nVERSION = {version!r}\ndef f(x):\n    return {returns}\n"
    contents = {
        f"{name}/__init__.py": code,
        f"{info}/METADATA": "\n".join([*metadata, *(f"Requires-Dist: {each}" for each in needs)]),
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
        **(files or {}),
    }
    rows = [f"{path},sha256={_digest(text)},{len(text)}" for path, text in contents.items()]
    contents[f"{info}/RECORD"] = "\n".join([*rows, f"{info}/RECORD,,"])
    folder.mkdir(parents=True, exist_ok=True)
    wheel = folder / f"{name}-{version}-{tag}.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        for path, text in contents.items():
            archive.writestr(path, text)
    return wheel


def _digest(text: str) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(text.encode()).digest()).decode().rstrip("=")


def make_environment(folder: Path, wheels: Path, *pins: str, python: str = sys.executable) -> Path:
    uv = [sys.executable, "-m", "uv", "--quiet", "--no-cache", "--offline", "--no-config"]
    subprocess.run([*uv, "venv", "--python", python, folder], check=True)
    options = ["--no-deps", "--no-index", "--find-links", str(wheels), "--python", str(folder)]
    if pins:
        subprocess.run([*uv, "pip", "install", *options, *pins], check=True)
    return folder
