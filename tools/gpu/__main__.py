"""Runs all that needs a GPU, in parts that each take less than ten minutes.

Exits with 0 if all that ran passed, 1 if something failed, and 2 if there is no GPU.
"""

from __future__ import annotations

import argparse
import json
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from gpu import digests, faults, pack, variants
from gpu.session import Outcome, Session

LONGEST_PART = 600  # seconds
PARTS: dict[str, Callable[[Session], Iterator[Outcome]]] = {
    "tests": digests.tests,
    "probes": digests.probes,
    "libtorch": partial(digests.workloads, "PyTorch", ""),
    "jax": partial(digests.workloads, "JAX", "_jax"),
    "benchmark": digests.benchmark,
    "overhead": digests.overhead,
    **{name: partial(faults.explained, name) for name in faults.FAULTS},
    "tf32": faults.tf32,
    "settings": faults.settings,
    "graphs": variants.graphs,
    "sound": partial(variants.compared, variants.SOUND),
    "faulty": partial(variants.compared, variants.FAULTY),
}
GROUPS = {
    "workloads": ["libtorch", "jax"],
    "faults": [*faults.FAULTS, "tf32"],
    "compare": ["sound", "faulty"],
}


def timed(part: str, session: Session) -> Iterator[Outcome]:
    start = time.monotonic()
    yield from PARTS[part](session)
    if (seconds := time.monotonic() - start) > LONGEST_PART:
        yield Outcome(f"{part} within ten minutes", "FAILED", f"it took {seconds:.0f} s")


def run_parts(build: Path, parts: list[str]) -> int:
    results = Path(tempfile.mkdtemp(prefix="gpu-results-", dir=build))
    session = Session(build, results)
    outcomes = []
    for part in parts:
        print(f"\n== {part}", flush=True)
        for outcome in timed(part, session):
            outcomes.append(outcome)
            print(f"{outcome.result:8}{outcome.name:60}{outcome.detail}".rstrip(), flush=True)
    (results / "summary.json").write_text(json.dumps([o._asdict() for o in outcomes], indent=2))
    count = {
        word: sum(o.result == word for o in outcomes) for word in ("passed", "FAILED", "skipped")
    }
    print("\n" + ", ".join(f"{n} {word.lower()}" for word, n in count.items()) + f"; see {results}")
    if session.no_gpu:
        print("No NVIDIA GPU works here. `tools/dev gpu --pack FILE` makes a bundle for one.")
    return 1 if count["FAILED"] else 0 if count["passed"] else 2


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/dev gpu", description=__doc__)
    known = ", ".join([*PARTS, *GROUPS])
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"only these: {known}")
    parser.add_argument(
        "--pack", type=Path, metavar="FILE", help="make a .tar.gz for an offline machine"
    )
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    options = parser.parse_args()
    parts = [part for name in options.parts for part in GROUPS.get(name, [name])]
    if unknown := [part for part in parts if part not in PARTS]:
        parser.error(f"there is no part '{unknown[0]}'; try {known}")
    build = options.build.resolve()
    if options.pack is None:
        return run_parts(build, parts or list(PARTS))
    try:
        pack.pack(build, options.pack)
    except OSError as error:
        parser.error(f"cannot make {options.pack}: {error.strerror or error}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
