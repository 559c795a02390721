"""Device digests, against a stand-in for NVIDIA's driver that runs the kernel's code on the CPU."""

import json
import re
import shutil
from importlib import metadata

import pytest
from conftest import BIN, SCRIPTS
from support import slow_but

RUNTIME = BIN.parent / "lib" / "traindiff"


def record(work, out, *command, **fake):
    """Returns the driver's calls, each as (name, detail)."""
    log = work.root / f"{out}.calls"
    log.touch()
    env = {"LD_LIBRARY_PATH": str(BIN.parent / "fakes" / "cuda"), "FAKE_CUDA_LOG": str(log)}
    env |= {name if "_" in name else f"FAKE_CUDA_{name}": value for name, value in fake.items()}
    result = work.run("record", "--out", out, "--", *command, env=env)
    assert result.status == 0, result
    return [(name, int(detail)) for name, detail in map(str.split, log.read_text().splitlines())]


def details(calls, wanted):
    return [detail for name, detail in calls if name == wanted]


def against_host(work, out):
    record(work, "host", "device_training", "host")
    return work.report("diff", "host", out)


def test_neither_the_launcher_nor_the_recorder_links_cuda(work):
    for binary in (BIN / "traindiff", RUNTIME / "libtraindiff.so"):
        needed = work.execute("ldd", binary).stdout
        assert "libc.so" in needed and "libcu" not in needed and "libnv" not in needed


@pytest.mark.parametrize("memory", [{}, {"POOL": "1"}])
def test_device_digests_are_the_hosts_with_one_launch_a_step(work, memory):
    calls = record(work, "device", "device_training", "stream", **memory)

    result = against_host(work, "device")

    assert (result["verdict"], result["steps"], result["warnings"]) == ("identical", 3, [])
    # Two for the self-check, step 0, three updates and the end: all on the training's stream.
    assert details(calls, "cuLaunchKernel") == [77] * 7
    assert set(details(calls, "cuStreamSynchronize")) == {77}
    assert not details(calls, "cuCtxSynchronize")
    _, held = details(calls, "cuMemAlloc_v2")
    assert held <= 2 << 20 and len(details(calls, "cuInit")) == 1
    count = {name: len(details(calls, name)) for name, _ in calls}
    assert count["cuCtxPushCurrent_v2"] == count["cuCtxPopCurrent_v2"]
    assert count["cuDevicePrimaryCtxRetain"] == 1 + count.get("cuDevicePrimaryCtxRelease_v2", 0)
    launches = [i for i, (name, _) in enumerate(calls) if name == "cuLaunchKernel"]
    in_a_step = calls[launches[3] : launches[4]]
    # Chunk hashes, the tensor with five axes, and the loss.
    assert len(details(in_a_step, "cuMemcpyDtoHAsync_v2")) == 3
    assert sum(details(in_a_step, "cuMemcpyDtoHAsync_v2")) < 4096


def test_without_a_stream_the_whole_device_is_waited_for(work):
    record(work, "device", "device_training", "device")

    assert against_host(work, "device")["verdict"] == "identical"


def test_one_bit_on_the_device_is_found_and_its_values_reach_the_host(work):
    once = "test -e ran && exec device_training stream flip; touch ran; device_training stream"
    env = {"LD_LIBRARY_PATH": str(BIN.parent / "fakes" / "cuda")}

    result = work.report("check", "--", "sh", "-c", once, env=env)

    assert (result["first_divergence"]["step"], result["first_divergence"]["name"]) == (2, "whole")
    assert [(row["name"], row["mismatched"]) for row in result["differing"]] == [("whole", 1)]


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ({"WRONG": "1"}, "failed its self-check"),
        ({"WRONG": "2"}, "failed its self-check"),
        ({"WRONG": "4"}, "on a known sample"),
        ({"FAIL": "cuCtxGetId 1"}, "cuCtxGetId gave CUDA_ERROR_UNKNOWN"),
        ({"FAIL": "cuModuleLoadData 1"}, "cuModuleLoadData gave"),
        ({"FAIL": "cuModuleGetFunction 1"}, "cuModuleGetFunction gave"),
        ({"FAIL": "cuMemAlloc_v2 2"}, "cuMemAlloc_v2 gave"),
        ({"FAIL": "cuMemHostAlloc 1"}, "cuMemHostAlloc gave"),
        ({"FAIL": "cuLaunchKernel 1"}, "cuLaunchKernel gave"),
        ({"FAIL": "cuLaunchKernel 4"}, "cuLaunchKernel gave"),
    ],
)
def test_any_failure_of_the_kernel_falls_back_to_copies_with_a_warning(work, fault, reason):
    record(work, "device", "device_training", "stream", **fault)

    result = against_host(work, "device")

    (warning,) = result["warnings"]
    assert result["verdict"] == "identical"
    assert "copied to the host" in warning and reason in warning


def test_compare_overwrites_and_reads_tensors_on_the_device(work):
    env = {"LD_LIBRARY_PATH": str(BIN.parent / "fakes" / "cuda")}
    sides = ("device_training host", "device_training stream reseed")

    assert work.report("compare", "--copy-init", *sides, env=env)["verdict"] == "identical"
    assert work.report("compare", *sides, env=env)["verdict"] != "identical"


def test_without_the_module_tensors_are_copied(work):
    shutil.copy(RUNTIME / "libtraindiff.so", work.folder)
    record(work, "device", "env", "LD_PRELOAD=./libtraindiff.so", "device_training", "stream")

    result = against_host(work, "device")

    assert result["verdict"] == "identical"
    assert "digest.ptx: No such file" in result["warnings"][0]


def test_the_kernel_can_be_turned_off(work):
    calls = record(work, "device", "device_training", "stream", TRAINDIFF_DEVICE_DIGEST="off")

    result = against_host(work, "device")

    assert (result["verdict"], result["warnings"]) == ("identical", [])
    assert not details(calls, "cuModuleLoadData") and len(details(calls, "cuMemAlloc_v2")) == 1


@pytest.mark.parametrize(
    ("words", "fault", "reason"),
    [
        ([], {"FAIL": "cuMemcpyDtoHAsync_v2 5"}, "cuMemcpyDtoHAsync_v2 gave"),
        ([], {"CAPTURE": "1"}, "CUDA graph"),
        (["stray"], {}, "does not know its address"),
    ],
)
def test_what_cannot_be_read_is_never_identical(work, words, fault, reason):
    for out in "ab":
        record(work, out, "device_training", "stream", *words, **fault)

    result = work.report("diff", "a", "b")

    assert result.status == 2 and reason in result.text


@pytest.mark.parametrize("framework", slow_but(["torch"], ["torch", "jax"]))
def test_the_agent_has_device_arrays_hashed_where_they_are(work, framework):
    command = ("python", SCRIPTS / "posing_as_gpu.py", framework)
    record(work, "host", *command, "host")
    calls = record(work, "device", *command, "device", ANY="1")

    result = work.report("diff", "--ignore", "*.calls", "host", "device")

    assert (result["verdict"], result["steps"], result["warnings"]) == ("identical", 4, [])
    streams = details(calls, "cuLaunchKernel")
    assert result["tensors"] > 30
    if framework == "torch":
        # It moves to another stream: a self-check, two steps with a batch and a state, and the end.
        assert (set(streams), streams.count(55)) == ({1, 55}, 7)
        (log,) = (work.folder / "device" / "processes").glob("rank0*")
        assert b"ConvolutionBackward0" in log.read_bytes()
    else:
        assert set(streams) == {1} and 4 < len(streams) < 15


def waits_and_copies(calls):
    waits = details(calls, "cuStreamSynchronize") + details(calls, "cuCtxSynchronize")
    return len(waits), details(calls, "cuMemcpyDtoHAsync_v2")


@pytest.mark.parametrize("framework", slow_but(["torch"], ["torch", "jax"]))
def test_waits_and_copies_do_not_grow_with_accumulation(work, framework):
    command = ("python", SCRIPTS / "posing_as_gpu.py", f"{framework}_accumulating", "device")
    calls = record(work, "run", *command, ANY="1")

    starts = [i for i, (name, _) in enumerate(calls) if name == "update"]
    steps = [waits_and_copies(calls[a:b]) for a, b in zip(starts, starts[1:])]

    assert details(calls, "update")[:-1] == [8, 8, 2, 2, 16, 16]
    waits, copies = zip(*steps[2:])
    assert set(waits) == {1} and len(set(map(len, copies))) == 1, steps
    # Not even before the first update does the model of 1 MiB come to the host.
    assert steps[0][0] < 8 and sum(sum(sizes) for _, sizes in steps[1:]) < 64 << 10, steps
    assert sum(steps[0][1]) < 64 << 10, steps


@pytest.mark.slow
def test_steps_that_a_cuda_graph_replays_are_those_of_the_eager_training(work):
    command = ("python", SCRIPTS / "posing_as_gpu.py")
    record(work, "eager", *command, "torch_without_graph", "host")
    calls = record(work, "graph", *command, "torch_with_graph", "device", ANY="1")

    result = work.report("diff", "--ignore", "*.calls", "eager", "graph")

    assert (result["verdict"], result["steps"], result["warnings"]) == ("identical", 5, []), result
    assert calls[calls.index(("capture", 1)) + 1] == ("capture", 0), "a read would spoil it"


def test_the_manifest_names_the_gpus(work):
    env = {"LD_LIBRARY_PATH": str(BIN.parent / "fakes" / "nvidia-ml")}
    work.run("record", "--out", "a", "--", "device_training", "host", env=env)

    machine = json.loads((work.folder / "a" / "manifest.json").read_text())["machine"]

    assert machine["gpu"] == "Mock A, Mock B"
    assert (machine["gpu SMs"], machine["gpu driver"]) == ("108", "570.1.2")


def test_the_versions_of_the_libraries_that_were_loaded_are_noted(work):
    wheels = [file for file in metadata.distributions() if "nvidia" in (file.name or "")]
    files = {path.name: path.locate() for wheel in wheels for path in wheel.files}
    if "libcudnn_graph.so.9" not in files:
        pytest.skip("this PyTorch has no CUDA libraries")
    names = ("libcudnn_graph.so", "libnccl.so", "libcublas.so")
    preload = " ".join(str(path) for name, path in files.items() if name.startswith(names))
    record(work, "a", "env", f"LD_PRELOAD={preload}", "device_training", "stream")

    (log,) = (work.folder / "a" / "processes").glob("rank0*")
    noted = json.loads(re.findall(rb'\{"NCCL".*?\}', log.read_bytes())[-1])

    for name in ("cuBLAS", "cuDNN", "NCCL"):
        (wheel,) = [each for each in wheels if name.lower() in each.name]
        assert wheel.version.split(".")[:3] == noted[name].split(".")
