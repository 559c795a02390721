import sys
from pathlib import Path

import pytest
from conftest import BIN
from support import needs_nvcc

RUNTIME = BIN.parent / "lib" / "traindiff"
FAKE_NVML = {"LD_LIBRARY_PATH": str(BIN.parent / "fakes" / "nvidia-ml")}
needs_no_driver = pytest.mark.skipif(Path("/dev/nvidiactl").exists(), reason="has a driver")


@pytest.fixture
def bare_python(work):
    """It has no frameworks, so their probes cost nothing."""
    path = work.write("bare", f'#!/bin/sh\nexec "{sys.executable}" -S "$@"\n')
    path.chmod(0o755)
    return path


def table(result, key, name="name"):
    return {row[name]: row for row in result["tables"][key]}


@needs_no_driver
def test_without_a_driver_it_says_so_and_skips_the_gpu_probes(work, bare_python):
    result = work.report("doctor", "--python", bare_python)

    assert (result.status, result["verdict"]) == (0, None)
    assert "no NVIDIA driver" in result.stdout and "passed" not in result.stdout.lower()
    probes = table(result, "probes", "probe")
    on_gpu = [row for name, row in probes.items() if not name.startswith("threaded sum")]
    assert {(row["result"], row["runs"]) for row in on_gpu} == {("skipped", None)}
    assert {"cuBLAS GEMM", "cuDNN backward filter", "float atomics"} < set(probes)
    one, two = (probes[f"threaded sum: {n}, fixed order"] for n in ("1 thread", "2 threads"))
    assert (one["result"], two["result"], one["runs"]) == ("repeats", "repeats", 40)
    assert one["bits"] != two["bits"] and "threaded sum: the result changes" in result["notes"][0]


@needs_nvcc
@needs_no_driver
@pytest.mark.parametrize(("probe", "library"), [("cuda", "libcublas.so"), ("cudnn", "libcudnn.so")])
def test_the_gpu_probes_link_the_real_libraries_and_skip_themselves(work, probe, library):
    program = RUNTIME / f"traindiff-{probe}-probe"

    result = work.execute(program, "forward", "algorithm", "0")

    assert library in work.execute("readelf", "-d", program).stdout
    assert (result.returncode, result.stdout) == (0, "skipped\tno NVIDIA driver is installed\n")


@pytest.mark.slow
def test_frameworks_are_found_and_pytorchs_threads_probed(work):
    result = work.report("doctor", "--probe", "cpu", "--runs", "1")

    assert {"python", "torch", "jax"} < set(table(result, "software"))
    probes = table(result, "probes", "probe")
    sums = [row for name, row in probes.items() if name.startswith("PyTorch sum")]
    assert [(row["result"], row["bits"]) for row in sums] == [("repeats", "A"), ("repeats", "B")]
    assert probes["cuBLAS GEMM"]["result"] == "skipped"


def test_gpus_and_settings_are_listed_with_advice(work, bare_python):
    env = {**FAKE_NVML, "CUDNN_DETERMINISTIC": "1", "NCCL_ALGO": "\x1b[2J", "API_TOKEN": "hunter2"}

    result = work.report("doctor", "--probe", "none", "--python", bare_python, env=env)

    machine = {name: row["value"] for name, row in table(result, "machine").items()}
    assert machine["gpu 0"] == "Mock A, capability 8.0, 108 SMs, 40,960 MiB"
    assert machine["gpu 1"] == "Mock B, capability 7.5, 40,960 MiB"
    assert machine["gpu driver"] == "570.1.2, for CUDA up to 12.8"
    warnings = "\n".join(result["warnings"])
    for expected in ("[folklore] cuDNN does not read", "75% of GPU 0's memory", "different models"):
        assert expected in warnings
    assert (result.status, result["launches"]) == (0, 0)
    assert "\x1b" not in result.stdout and "hunter2" not in result.text


def test_a_broken_driver_is_a_finding(work, bare_python):
    env = {**FAKE_NVML, "FAKE_NVML_BROKEN": "1"}

    result = work.report("doctor", "--probe", "none", "--python", bare_python, env=env)

    assert result.status == 0 and "version mismatch" in result["warnings"][0]


@pytest.mark.parametrize("words", [("--probe", "cublass"), ("--python", "./none"), ("--runs", "0")])
def test_bad_options_are_refused(work, words):
    result = work.report("doctor", *words)

    assert (result.status, result["verdict"]) == (2, "error") and words[0] in result["error"]
