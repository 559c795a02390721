"""Runs the benchmarks or scorecards in a folder: each public module has `main() -> bool`."""

from __future__ import annotations

import importlib
import sys
from pathlib import Path


def main(folder: str, wanted: list[str]) -> int:
    known = sorted(path.stem for path in (Path(__file__).parent / folder).glob("[a-z]*.py"))
    unknown = sorted(set(wanted) - set(known))
    if unknown:
        print(f"no {folder} named {unknown[0]}; there are: {', '.join(known)}", file=sys.stderr)
        return 2
    missed = []
    for name in wanted or known:
        print(f"\n== {folder} {name}", flush=True)
        if not importlib.import_module(f"{folder}.{name}").main():
            missed.append(name)
    print(f"\ntargets missed in: {', '.join(missed)}" if missed else "\nall targets met")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2:]))
