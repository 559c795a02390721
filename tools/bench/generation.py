"""What recording adds to greedy generation with DistilGPT2, beside a plain run."""

from __future__ import annotations

from pathlib import Path

from bench.recording import overhead

SCRIPT = str(Path(__file__).with_name("_timed_generation.py"))
TOKENS_IN_A_TURN = 16
LIMIT = 0.03


def main() -> bool:
    return overhead("distilgpt2", TOKENS_IN_A_TURN, LIMIT, script=SCRIPT)
