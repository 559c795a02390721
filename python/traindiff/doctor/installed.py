"""Prints the versions of the frameworks that this Python has, without importing them."""

from __future__ import annotations

import platform
import re
from importlib import metadata, util
from pathlib import Path

_OF_INTEREST = re.compile(
    r"torch|jax|jaxlib|jax-cuda\d+-plugin|flax|optax|tensorflow(-cpu)?|keras|numpy|triton"
    r"|flash-attn|transformer-engine|nvidia-(cublas|cudnn|nccl)(-cu\d+)?"
)


def _cuda_of_torch() -> str | None:
    spec = util.find_spec("torch")
    if spec is None or spec.origin is None:
        return None
    try:
        text = Path(spec.origin).with_name("version.py").read_text()
    except OSError:
        return None
    found = re.search(r"^cuda\b[^=\n]*= *['\"]([\d.]+)", text, re.MULTILINE)
    return found.group(1) if found else None


def main() -> None:
    versions = {"python": platform.python_version()}
    for distribution in metadata.distributions():
        name = (distribution.metadata["Name"] or "").lower().replace("_", "-")
        if _OF_INTEREST.fullmatch(name):
            versions.setdefault(name, distribution.version)  # The first on the path is imported.
    if "torch" in versions and (cuda := _cuda_of_torch()):
        versions["torch cuda"] = cuda
    for name, version in versions.items():
        print("package", name, version, sep="\t")


if __name__ == "__main__":
    main()
