"""Real torchrun, FSDP, mpirun and multi-process JAX, all on loopback."""

from __future__ import annotations

import functools
import os
import socket
import subprocess

from extra_environments import conda_program
from fault_cases import cases
from scenarios import ROOT, Scenario, Scratch, expect, run_all

SOUND = ("zero", "own_head", "local_sgd", "by_hand", "export_on_rank_0", "uneven_inputs")
# name: the number of ranks, the outline of the report, and a phrase of it
FAULTY = {
    "outside_ddp": (2, "step 1 rank 1 gradient head.weight", "not all-reduced"),
    "bypassed_wrapper": (2, "step 1 rank 1 gradient 0.weight", "DistributedDataParallel holds"),
    "no_broadcast": (2, "step 0 rank 1 parameter 0.weight", "applies the same gradients"),
    "scheduler_on_rank_0": (3, "step 4 rank 0 parameter 0.weight", "lr is 0.001 vs 0.01"),
    "hsdp_edit": (4, "step 3 rank 3 parameter 0.weight", "rank 3 differs from rank 1"),
}


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def torchrun(port: int, nodes: int = 1, node: int = 0) -> list[object]:
    job = ["--nnodes", nodes, "--node-rank", node, "--master-addr", "127.0.0.1"]
    return ["torchrun", *job, "--master-port", port, "--nproc-per-node", 2, "ddp_train.py"]


def record_two_nodes(work: Scratch, out: str, *options: str) -> list[int]:
    port = free_port()
    launchers = [work.start_recording(out, *options, "--", *torchrun(port, 2, n)) for n in (1, 0)]
    return [launcher.wait() for launcher in launchers]


def two_nodes(work: Scratch) -> bool:
    record_two_nodes(work, "a")
    record_two_nodes(work, "b")
    record_two_nodes(work, "flipped", "--set", "FLIP=2,5")
    statuses = record_two_nodes(work, "dead", "--set", "DIE=3,4")
    flip = "different step 5 rank 2 parameter 3.weight replica-drift"
    results = [
        expect("two nodes", work.report("diff", "a", "b"), "identical 8", "each of 4 ranks"),
        expect("two nodes, a flipped bit", work.report("diff", "a", "flipped"), flip),
        expect(
            "two nodes, a dead rank",
            work.report("diff", "a", "dead"),
            "error",
            "3: a training process ended",
        ),
    ]
    return all(results) and 0 not in statuses


def one_node(work: Scratch) -> bool:
    report = work.report("check", "--steps", 4, "--", *torchrun(free_port()))
    return expect("check -- torchrun", report, "identical 4", "each of 2 ranks")


def styles(work: Scratch, out: str, world: int, *names: str) -> None:
    work.record(out, "--", "python", "parallel_styles.py", world, *names)


def sound(work: Scratch) -> bool:
    styles(work, "a", 2, *SOUND)
    return expect("state that may differ by rank", work.report("diff", "a", "a"), "identical")


def sharded(work: Scratch) -> bool:
    styles(work, "a", 4, "fsdp", "hsdp")
    styles(work, "b", 4, "fsdp_edit", "hsdp")
    same, edited = work.report("diff", "a", "a"), work.report("diff", "a", "b")
    shards = {tuple(row["shape"]) for row in edited["differing"] if row["name"] == "0.weight"}
    return (
        expect("FSDP and HSDP", same, "identical 12")
        and expect("FSDP, an edited shard", edited, "different step 3")
        and shards <= {(4, 8), (8, 8)}
        and not same["skipped"]
    )


def faulty(name: str, work: Scratch) -> bool:
    world, place, phrase = FAULTY[name]
    styles(work, "a", world, name)
    return expect(name, work.report("diff", "a", "a"), f"different {place} replica-drift", phrase)


def mpi(work: Scratch) -> bool:
    mpirun = conda_program("openmpi", "mpirun")
    libraries = ROOT / "build" / "lib" / "traindiff"
    linking = [f"-L{libraries}", f"-Wl,-rpath,{libraries}", "-ltraindiff"]
    compiling = [str(mpirun.with_name("mpicc")), f"-I{ROOT}/include", "mpi_train.c", "-o", "train"]
    environment = {**os.environ, "OMPI_CC": "cc"}
    subprocess.run([*compiling, *linking], cwd=work.folder, env=environment, check=True)
    local = [
        "--allow-run-as-root",
        "--oversubscribe",
        "--mca",
        "btl",
        "self,sm",
        "--mca",
        "pml",
        "ob1",
    ]
    job = [mpirun, *local, "-n", 3]
    work.output_of(*job, "traindiff", "record", "--out", "tasks", "--", "./train")
    drift = "different step 4 rank 1 parameter weights replica-drift"
    results = [
        expect("check -- mpirun", work.report("check", "--", *job, "./train"), "identical 6"),
        expect("mpirun, an odd rank", work.report("check", "--", *job, "./train", 1, 4), drift),
        expect(
            "mpirun traindiff record",
            work.report("diff", "tasks", "tasks"),
            "identical 6",
            "each of 3 ranks",
        ),
    ]
    return all(results)


def jax_processes(work: Scratch) -> bool:
    def job(*words: str) -> list[str]:
        process = " ".join(["python jax_processes.py", str(free_port()), "2 $id", *words])
        return ["sh", "-c", f"for id in 0 1; do {process} & done; wait"]

    work.record("a", "--", *job("own-seed"))
    drift = "different step 0 rank 1 parameter params.hidden replica-drift"
    results = [
        expect(
            "JAX processes", work.report("check", "--", *job()), "identical 5", "each of 2 ranks"
        ),
        expect("JAX processes, each its own seed", work.report("diff", "a", "a"), drift),
    ]
    return all(results)


def known_faults() -> bool:
    results = []
    for case in cases("ranks"):
        report = case.report("check", "--", *case.facts["command"].split())
        step = (report["first_divergence"] or {}).get("step")
        start = "different" if step in case.facts["first_step"] else "another step"
        results.append(expect(case.name, report, start, f"[{case.facts['causes'][0]['id']}]"))
        mended = case.report("check", "--", "python", "fixed.py")
        results.append(expect(f"{case.name}/fixed.py", mended, "identical"))
    return all(results)


def main() -> bool:
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    whole = (two_nodes, one_node, sound, sharded, mpi, jax_processes)
    scenarios: dict[str, Scenario] = {
        **{scenario.__name__: scenario for scenario in whole},
        **{name: functools.partial(faulty, name) for name in FAULTY},
    }
    return all([known_faults(), run_all("clusters", scenarios)])
