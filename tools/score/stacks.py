"""The stacks that people train with: the steps, the names, and one flipped bit in each."""

from __future__ import annotations

import functools
import os
from typing import NamedTuple

from extra_environments import stacks_python
from fault_cases import show
from scenarios import Scratch, run_all

UPDATES = 4


class Stack(NamedTuple):
    script: str = "torch_stacks.py"
    ranks: int = 1
    has_masters: bool = False
    weight: str = "head.weight"  # as the report is to name it


STACKS = {
    **{f"zero{stage}": Stack(ranks=2, has_masters=True) for stage in (1, 2, 3)},
    **{name: Stack(ranks=2) for name in ("fsdp1", "fsdp1_orig_params", "fsdp2")},
    "accelerate": Stack(),
    "peft": Stack(weight="base_model.model.head.weight"),
    "torchao_quantized": Stack(weight="head.weight.int_data"),
    "torchao_offload": Stack(has_masters=True),
    "in_backward": Stack(),
    "fused_scaler": Stack(),
    "inductor": Stack(),
    "equinox": Stack("jax_stacks.py", weight="model.layers.1.weight"),
    "equinox_eager": Stack("jax_stacks.py", weight="model.layers.1.weight"),
    "sharded": Stack("jax_stacks.py", weight="params.head"),
}


def _command(python: str, name: str) -> list[object]:
    stack = STACKS[name]
    job = ["-m", "torch.distributed.run", "--master-addr", "127.0.0.1", "--master-port", 29651]
    launcher = [*job, "--nproc-per-node", stack.ranks] if stack.ranks > 1 else []
    return [python, *launcher, stack.script, name]


def _finds(scratch: Scratch, name: str, command: list[object], flip: str) -> bool:
    scratch.record(flip, "--", *command, flip)
    report = scratch.report("diff", "sound", flip)
    first = report["first_divergence"] or {}
    tensor = STACKS[name].weight + (".master" if flip.startswith("master") else "")
    differing = {row["name"]: row["mismatched"] for row in report["differing"]}
    if flip.endswith("exit"):
        is_right = first.get("at_exit", False) and differing == {tensor: 1}
    else:  # JAX's state is seen as the next step is given it.
        is_right = first.get("step") == (2 if STACKS[name].script.startswith("jax") else 3)
    is_right = is_right and (report["verdict"], report["steps"]) == ("different", UPDATES)
    return show(f"{name}, {flip}", is_right, report["headline"], report)


def score(python: str, name: str, scratch: Scratch) -> bool:
    command = _command(python, name)
    scratch.record("sound", "--", *command)
    report = scratch.report("check", "--", *command)
    found = (report["verdict"], report["steps"], report["skipped"], report["warnings"])
    is_sound = show(name, found == ("identical", UPDATES, [], []), report["headline"], report)
    masters = ["master@2", "master@exit"] if STACKS[name].has_masters else ["weight@2"]
    return all(
        [is_sound, *(_finds(scratch, name, command, flip) for flip in ["weight@exit", *masters])]
    )


def compares(python: str, stage: int, epsilon: str, scratch: Scratch) -> bool:
    job = "-m torch.distributed.run --standalone --local-addr 127.0.0.1 --nproc-per-node 2"
    sides = (f"{python} zero_setups.py", f"{python} {job} zero_setups.py {stage} {epsilon}")
    report = scratch.report("compare", "--copy-init", *sides)
    proved = [cause["part"]["names"] for cause in report["causes"] if cause["status"] == "proved"]
    is_right = proved == [["1"]] if epsilon else report["verdict"] == "close"
    return show(f"compare, zero{stage} {epsilon}", is_right, report["headline"], report)


def run_with(python: str, names: list[str]) -> bool:
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    scenarios = {name: functools.partial(score, python, name) for name in names}
    for stage, epsilon in ((1, ""), (2, ""), (3, ""), (3, "1e-3")) if "zero1" in names else ():
        name = f"compare_zero{stage}" + "_faulty" * bool(epsilon)
        scenarios[name] = functools.partial(compares, python, stage, epsilon)
    return run_all("stacks", scenarios)


def main() -> bool:
    return run_with(stacks_python(), list(STACKS))
